import { createHash } from "node:crypto";
import { renameSync } from "node:fs";
import { type FileHandle, open, rm } from "node:fs/promises";
import { GloveboxError } from "../../src/errors.ts";
import { MiB } from "../../src/limits.ts";
import { io, storeFailed } from "./failure.ts";
import { Serial } from "./turns.ts";

export const CHUNK_BYTES = MiB;

/** Where staged bytes lie until they are kept. JSON leaves a symbol out, so no plugin is told the path. */
export const STAGED_FILE = Symbol("staged file");

/** Names some bytes. An `ArtifactRecord` is one. */
export interface ContentRef {
  readonly sha256: string;
  readonly size: number;
  readonly [STAGED_FILE]?: string | undefined;
}

/** Bytes that are hashed and on the disk, but not permanent until a row refers to them. */
export class StagedContent implements ContentRef {
  readonly sha256: string;
  readonly size: number;
  [STAGED_FILE]: string | undefined;

  constructor(file: string, { sha256, size }: ContentRef) {
    this[STAGED_FILE] = file;
    this.sha256 = sha256;
    this.size = size;
  }

  /** Drops the bytes unless they were kept, so it is safe in a `finally`. Never rejects. */
  async discard(): Promise<void> {
    const file = this[STAGED_FILE];
    this[STAGED_FILE] = undefined;
    if (file) await removeTemporary(file);
  }

  /** For `Content.keep`. False if the file has already been moved or discarded. */
  moveTo(path: string): boolean {
    const file = this[STAGED_FILE];
    if (!file) return false;
    io(() => renameSync(file, path));
    this[STAGED_FILE] = undefined;
    return true;
  }
}

/** Streams bytes into a temporary file. Steps run in the order they were asked for; a failure removes the file. */
export class ContentWriter {
  readonly #file: string;
  readonly #maxBytes: number;
  readonly #tooLarge: () => GloveboxError;
  readonly #hash = createHash("sha256");
  #size = 0;
  #handle: FileHandle | undefined;
  readonly #steps = new Serial();
  #ended: GloveboxError | undefined;

  constructor(file: string, maxBytes: number, tooLarge: () => GloveboxError) {
    this.#file = file;
    this.#maxBytes = maxBytes;
    this.#tooLarge = tooLarge;
  }

  /** Await it for constant memory, and leave `chunk` unchanged until then. */
  write(chunk: Uint8Array): Promise<void> {
    return this.#step(async (handle) => {
      this.#size += chunk.length;
      if (this.#size > this.#maxBytes) throw this.#tooLarge();
      for (let start = 0; start < chunk.length; start += CHUNK_BYTES) {
        const piece = chunk.subarray(start, start + CHUNK_BYTES);
        this.#hash.update(piece);
        await handle.writeFile(piece);
      }
    });
  }

  finish(): Promise<StagedContent> {
    return this.#step(async (handle) => {
      await handle.sync();
      await handle.close();
      this.#ended = new GloveboxError("INTERNAL", "This content is already finished.");
      return new StagedContent(this.#file, { sha256: this.#hash.digest("hex"), size: this.#size });
    });
  }

  /** Does nothing after `finish()`. Never rejects. */
  abort(): Promise<void> {
    return this.#steps.run(() => this.#end(new GloveboxError("CANCELLED", "Storing this content was cancelled.")));
  }

  #step<T>(work: (handle: FileHandle) => Promise<T>): Promise<T> {
    return this.#steps.run(async () => {
      if (this.#ended) throw this.#ended;
      try {
        this.#handle ??= await open(this.#file, "wx", 0o600);
        return await work(this.#handle);
      } catch (error) {
        const failure = storeFailed(error);
        await this.#end(failure);
        throw failure;
      }
    });
  }

  async #end(reason: GloveboxError): Promise<void> {
    if (this.#ended) return;
    this.#ended = reason;
    await this.#handle?.close().catch(() => {});
    await removeTemporary(this.#file);
  }
}

// A file that cannot be removed now is swept when its process ends.
function removeTemporary(file: string): Promise<void> {
  return rm(file, { force: true }).catch(() => {});
}
