import { GloveboxError } from "../../../src/errors.ts";
import type { CallContext } from "../context.ts";
import { authorisePath, locate } from "./locate.ts";
import { Draft } from "./write.ts";

const MAX_OPEN = 64;

/** The files that one call is writing a piece at a time. */
export class Drafts {
  readonly #call: CallContext;
  /** Only those at rest: one that a request is working on belongs to that request. */
  readonly #resting = new Map<number, { draft: Draft; path: string }>();
  readonly #working = new Set<Promise<unknown>>();
  #last = 0;

  constructor(call: CallContext) {
    this.#call = call;
  }

  /** Writes a file's first piece. Gives the number under which more may follow. */
  begin(written: string, executable: boolean, bytes: Uint8Array | null, isLast: boolean): Promise<number> {
    return this.#work(async () => {
      const { place, path } = await locate(this.#call, "write", written);
      if (this.#resting.size >= MAX_OPEN) {
        throw new GloveboxError("LIMIT_EXCEEDED", `A call can stream to ${MAX_OPEN} files at once. Finish some first.`);
      }
      if (executable && !place.bounds.isWorkspace)
        throw place.denied("cannot be made executable outside the workspace");
      const draft = await Draft.begin(place, { executable });
      return this.#write(++this.#last, draft, path, bytes, isLast);
    });
  }

  append(id: number, bytes: Uint8Array | null, isLast: boolean): Promise<number> {
    const resting = this.#resting.get(id);
    if (!resting) throw new GloveboxError("NOT_FOUND", "That file is no longer being written.");
    this.#resting.delete(id);
    return this.#work(() => this.#write(id, resting.draft, resting.path, bytes, isLast));
  }

  async abandon(id: number): Promise<void> {
    const resting = this.#resting.get(id);
    this.#resting.delete(id);
    await resting?.draft.close();
  }

  async end(): Promise<void> {
    await Promise.allSettled(this.#working);
    await Promise.allSettled([...this.#resting.keys()].map((id) => this.abandon(id)));
  }

  async #write(id: number, draft: Draft, path: string, bytes: Uint8Array | null, isLast: boolean): Promise<number> {
    try {
      authorisePath(this.#call, "write", path);
      if (bytes) await draft.append(bytes);
      if (isLast) await draft.commit();
    } catch (error) {
      await draft.close();
      throw error;
    }
    if (isLast) await draft.close();
    else this.#resting.set(id, { draft, path });
    return id;
  }

  #work<T>(action: () => Promise<T>): Promise<T> {
    const working = action().finally(() => this.#working.delete(working));
    this.#working.add(working);
    return working;
  }
}
