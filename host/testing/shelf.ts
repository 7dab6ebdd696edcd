import { createHash, randomUUID } from "node:crypto";
import { extname } from "node:path";
import { buffer } from "node:stream/consumers";
import mime from "mime";
import { GloveboxError } from "../../src/errors.ts";
import type { Artifact } from "../../src/sdk/context.ts";
import type { PluginArtifact } from "../../src/sdk/plugin.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import { readable } from "./shared.ts";

type Fields = Partial<Omit<ArtifactRecord, "id" | "sha256" | "size">> & { name: string };

/** The artifacts of one scope of a direct test, in memory. */
export class Shelf {
  readonly #visible = new Map<string, Artifact>();

  async add(fields: Fields, content: PluginArtifact["content"]): Promise<Artifact> {
    const bytes =
      typeof content === "string" || content instanceof Uint8Array ? Buffer.from(content) : await buffer(content);
    const { name, type = "other", kind = null, visibility = "research", metadata = {}, parents = [] } = fields;
    const record: ArtifactRecord = {
      ...{ id: randomUUID(), name, type, kind, visibility, metadata, parents, size: bytes.length },
      mediaType: fields.mediaType ?? mime.getType(extname(name)) ?? "application/octet-stream",
      sha256: createHash("sha256").update(bytes).digest("hex"),
      producer: fields.producer ?? null,
    };
    const artifact = readable(record, bytes);
    if (visibility === "research") this.#visible.set(record.id, artifact);
    return artifact;
  }

  async read(id: string): Promise<Artifact> {
    const artifact = this.#visible.get(id);
    if (artifact) return artifact;
    throw new GloveboxError("ARTIFACT_NOT_FOUND", `There is no artifact ${id} in this scope.`);
  }

  async list(): Promise<ArtifactRecord[]> {
    return [...this.#visible.values()];
  }
}
