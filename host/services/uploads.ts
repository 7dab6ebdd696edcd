import { GloveboxError } from "../../src/errors.ts";
import type { DescribedArtifact } from "../../src/formats/result.ts";
import { formatBytes, limitExceeded } from "../../src/limits.ts";
import type { ContentWriter, NewArtifact, StagedContent, Store } from "../store/index.ts";
import { collect, inTurns } from "../store/turns.ts";
import type { CallContext } from "./context.ts";

const MAX_OPEN = 16;

/** Bytes that the live calls of each scope, and of each user, have written but not yet stored. They count too. */
const UNSTORED = new WeakMap<Store, Map<string, number>>();

/** The contents of one call's output artifacts, by their position in its result. The kernel hashes them itself. */
export class Uploads {
  readonly #call: CallContext;
  readonly #writers = new Map<number, ContentWriter>();
  readonly #finished = new Map<number, Promise<StagedContent>>();
  readonly #unstored: Map<string, number>;
  #open = 0;
  #bytes = 0;

  constructor(call: CallContext) {
    this.#call = call;
    const { store } = call.environment;
    if (!UNSTORED.has(store)) UNSTORED.set(store, new Map());
    // What an evaluation writes is private, and so has no effect on any quota.
    this.#unstored = (call.unprivileged !== "evaluation" && UNSTORED.get(store)) || new Map();
  }

  write(index: number, bytes: Uint8Array): Promise<void> {
    const { environment, scope, unprivileged } = this.#call;
    const { store, limits } = environment;
    this.#requireShare(bytes.length, 0);
    const writer = this.#writer(index);
    const room = unprivileged === "evaluation" ? limits.scopeBytes : store.artifacts.room(scope).bytes;
    if ((this.#unstored.get(scope.key) ?? 0) + bytes.length > room) {
      throw limitExceeded("This scope's artifacts would take too much space", limits, "scopeBytes");
    }
    const ofUser = (this.#unstored.get(scope.fairnessKey) ?? 0) + bytes.length;
    if (unprivileged !== "evaluation") store.usage.requireRoom(scope, ofUser);
    this.#count(bytes.length);
    return writer.write(bytes);
  }

  async finish(index: number): Promise<void> {
    this.#requireShare(0, 1);
    const staged = this.#writer(index).finish();
    this.#writers.delete(index);
    this.#finished.set(index, staged);
    await staged;
    this.#open--;
  }

  /** Joins the result's descriptions to their contents. */
  async drafts(unread: Iterable<DescribedArtifact> = []): Promise<NewArtifact[]> {
    let metadataBytes = 0;
    const measured = (each: DescribedArtifact) => {
      if (this.#call.outputShare) metadataBytes += Buffer.byteLength(JSON.stringify(each.metadata)) - "{}".length;
      return each;
    };
    const described = await inTurns(collect(unread, measured));
    this.#requireShare(metadataBytes, 0);
    const drafts: NewArtifact[] = [];
    for (const [index, { parents, ...fields }] of described.entries()) {
      const content = await this.#finished.get(index);
      if (!content) throw new GloveboxError("INVALID_RESULT", `result.artifacts[${index}] has no content.`);
      drafts.push({ ...fields, content, siblingParents: parents, producer: this.#call.plugin.producer });
    }
    return drafts;
  }

  async end(): Promise<void> {
    this.#count(-this.#bytes);
    await Promise.allSettled([
      ...[...this.#writers.values()].map((writer) => writer.abort()),
      ...[...this.#finished.values()].map(async (staged) => (await staged).discard()),
    ]);
  }

  #requireShare(bytes: number, artifacts: number): void {
    const share = this.#call.outputShare;
    if (!share || (this.#bytes + bytes <= share.bytes && this.#finished.size + artifacts <= share.artifacts)) return;
    const problem = `This candidate's share of the run's quota is ${formatBytes(share.bytes)} in ${share.artifacts} artifacts`;
    const fix = "Return less, lower reasoner.max_steps, or raise limits.scopeBytes and limits.scopeArtifacts.";
    throw new GloveboxError("LIMIT_EXCEEDED", `${problem}. ${fix}`);
  }

  #count(bytes: number): void {
    const { scope } = this.#call;
    this.#bytes += bytes;
    for (const key of new Set([scope.key, scope.fairnessKey])) {
      const total = (this.#unstored.get(key) ?? 0) + bytes;
      if (total > 0) this.#unstored.set(key, total);
      else this.#unstored.delete(key);
    }
  }

  #writer(index: number): ContentWriter {
    let writer = this.#writers.get(index);
    if (writer) return writer;
    if (this.#finished.has(index)) throw new GloveboxError("INVALID_RESULT", "That artifact is already written.");
    if (this.#open >= MAX_OPEN)
      throw new GloveboxError("LIMIT_EXCEEDED", `Only ${MAX_OPEN} artifacts can be written at once.`);
    this.#open++;
    writer = this.#call.environment.store.content.begin();
    this.#writers.set(index, writer);
    return writer;
  }
}
