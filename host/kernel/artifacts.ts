import { setImmediate } from "node:timers/promises";
import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { ARTIFACT_FIELDS, readArtifactFields } from "../../src/formats/artifact-fields.ts";
import { optionsOf, readOptions } from "../../src/formats/options.ts";
import type { ArtifactRecord, ArtifactType, Visibility } from "../../src/values/artifact.ts";
import { countParts } from "../../src/values/parts.ts";
import type { Who } from "../../src/values/scope.ts";
import { readScope } from "../calls/options.ts";
import { tooLongToList } from "../store/artifacts.ts";
import type { StagedContent } from "../store/index.ts";
import type { Core } from "./core.ts";

export type Content = string | Uint8Array | AsyncIterable<Uint8Array>;

export interface ArtifactInput {
  name: string;
  /** A stream is stored in constant memory. */
  content: Content;
  type?: ArtifactType;
  kind?: string;
  mediaType?: string;
  metadata?: Record<string, unknown>;
  /** Ids in the same scope. */
  parents?: string[];
  /** A private one can be seen only through `inspect`. */
  visibility?: Visibility;
}

const ARTIFACT = optionsOf({
  // `readArtifactFields` and `stage` check these, as they do a plugin's.
  ...Object.fromEntries([...ARTIFACT_FIELDS, "content"].map((name) => [name, z.unknown().optional()])),
  parents: z.array(z.string()).default([]),
  visibility: z.enum(["research", "evaluator_private"]).default("research"),
});
/** Records with no metadata have more bytes than this for each part. */
const BYTES_A_PART = 4;

/** @internal */
export function stage({ store }: Core, content: unknown, what: string): Promise<StagedContent> {
  if (typeof content === "string" || ArrayBuffer.isView(content) || Symbol.asyncIterator in Object(content)) {
    return store.content.stage(content as Content);
  }
  throw new GloveboxError("INVALID_INPUT", `${what} must be a string, a Uint8Array or a stream of bytes.`);
}

/** Artifacts as one scope sees them: just what a plugin there sees. */
export class Artifacts {
  readonly #core: Core;

  /** @internal */
  constructor(core: Core) {
    this.#core = core;
  }

  /** It is on the disk when this resolves. */
  async put(artifact: ArtifactInput, who: Who = {}): Promise<ArtifactRecord> {
    const scope = readScope(who);
    const { parents, visibility } = readOptions(ARTIFACT, artifact, "artifacts.put()");
    const fields = readArtifactFields({ ...artifact }, this.#core.limits);
    if (typeof fields === "string") throw new GloveboxError("INVALID_INPUT", `The artifact's ${fields}`);
    const { store } = this.#core;
    return store.activeUsers.during(scope.userId, async () => {
      const content = await stage(this.#core, artifact.content, "The artifact's content");
      try {
        return await store.artifacts.put({ ...fields, content, parents, visibility }, scope);
      } finally {
        await content.discard();
      }
    });
  }

  async get(id: string, who: Who = {}): Promise<ArtifactRecord> {
    return this.#core.store.artifacts.get(id, readScope(who));
  }

  /** Oldest first. */
  async list(who: Who = {}): Promise<ArtifactRecord[]> {
    const { store, limits } = this.#core;
    const records: ArtifactRecord[] = [];
    let parts = 0;
    for (const page of store.artifacts.pages(readScope(who))) {
      // Plugins choose the metadata, and some takes twenty times its size once it is parsed.
      parts += countParts(page);
      if (parts > limits.listBytes / BYTES_A_PART) throw tooLongToList(limits);
      records.push(...JSON.parse(page));
      await setImmediate();
    }
    return records;
  }

  /** Its bytes, checked against its hash. */
  async read(id: string, who: Who = {}): Promise<Uint8Array> {
    return this.#core.store.content.read(await this.get(id, who));
  }

  /** Damaged content throws `ARTIFACT_CORRUPT` in place of the last chunk. */
  async *stream(id: string, who: Who = {}): AsyncGenerator<Uint8Array, void> {
    yield* this.#core.store.content.stream(await this.get(id, who));
  }
}
