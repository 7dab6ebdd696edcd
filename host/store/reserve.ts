import { appendFileSync, rmSync, statfsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { MiB } from "../../src/limits.ts";
import { io } from "./failure.ts";

const MAX_BYTES = 8 * MiB;

const sizeOf = (file: string) => statSync(file, { throwIfNoEntry: false })?.size ?? 0;

/** A file that only holds space. Erasing has to write before it frees anything, so on a full disk it takes this. */
export class Reserve {
  readonly #database: string;
  readonly #file: string;
  #logBytes = -1;

  /** Tenants share the operator's, which is named after the database `owner`. */
  constructor(database: string, owner: string) {
    this.#database = database;
    this.#file = `${owner}-reserve`;
  }

  /** Call it after a commit. It leaves alone the space that another process has just released. */
  follow(logBytes: number): void {
    if (logBytes !== this.#logBytes) this.fill(logBytes, MAX_BYTES);
    this.#logBytes = logBytes;
  }

  /** Grows it with the database, if that leaves `spareBytes` free. */
  fill(logBytes: number, spareBytes: number): void {
    const wanted = Math.min(MAX_BYTES, Math.ceil((2 * (sizeOf(this.#database) + logBytes)) / MiB) * MiB);
    const missing = wanted - sizeOf(this.#file);
    if (missing <= 0) return;
    const { bavail, bsize } = statfsSync(dirname(this.#file));
    const bytes = Math.min(missing, bavail * bsize - spareBytes);
    if (bytes > 0) appendFileSync(this.#file, Buffer.alloc(bytes), { mode: 0o600 });
  }

  release(): void {
    io(() => rmSync(this.#file, { force: true }));
  }
}
