import { createHash } from "node:crypto";
import { closeSync, existsSync, fsyncSync, openSync, rmSync, statSync } from "node:fs";
import { type FileHandle, open, opendir } from "node:fs/promises";
import { join } from "node:path";
import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { formatBytes, type Limits, limitExceeded } from "../../src/limits.ts";
import type { Database } from "./database.ts";
import { causeOf, io, storeFailed } from "./failure.ts";
import { hashStream, readUserFile } from "./files.ts";
import type { Part } from "./part.ts";
import type { Presence } from "./presence.ts";
import { CHUNK_BYTES, type ContentRef, ContentWriter, STAGED_FILE, StagedContent } from "./staging.ts";
import type { Patience } from "./write-queue.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS content_refs (
    owner TEXT NOT NULL, sha256 TEXT NOT NULL, size INTEGER NOT NULL, PRIMARY KEY (owner, sha256)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX IF NOT EXISTS content_refs_by_hash ON content_refs (sha256, size);`;

/** How long one turn of the event loop goes on removing files. */
const REMOVING_MS = 10;
const SHA256 = /^[0-9a-f]{64}$/;

export type ContentSource = string | Uint8Array | AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** Files named by their SHA-256. They come and go only under the database's write lock, so the two never race. */
export class Content implements Part {
  /** Of the files that this process has removed. */
  freedBytes = 0;
  /** Settles once the files that transactions have left so far are dealt with. It never rejects. */
  removing: Promise<void> = Promise.resolve();
  readonly #db: Database;
  readonly #dir: string;
  readonly #presence: Presence;
  readonly #limits: Limits;
  /** Files that a transaction may have left with no reference, by releasing them or by rolling back. */
  readonly #doubtful = new Set<string>();
  /** Those of the transaction under way. */
  readonly #touched = new Set<string>();

  constructor(db: Database, dir: string, presence: Presence, limits: Limits) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#dir = dir;
    this.#presence = presence;
    this.#limits = limits;
  }

  /** Past `maxBytes`, writing rejects with `tooLarge()`, a `LIMIT_EXCEEDED` by default. */
  begin(maxBytes = this.#limits.artifactBytes, tooLarge = () => this.#tooLarge(maxBytes)): ContentWriter {
    this.#db.checkUsable();
    return new ContentWriter(this.#presence.temporaryFile(), maxBytes, tooLarge);
  }

  async stage(source: ContentSource, maxBytes?: number, tooLarge?: () => GloveboxError): Promise<StagedContent> {
    const whole = typeof source === "string" ? Buffer.from(source) : source;
    const writer = this.begin(maxBytes, tooLarge);
    try {
      for await (const chunk of ArrayBuffer.isView(whole) ? [whole] : whole) {
        if (!(chunk instanceof Uint8Array)) {
          throw new GloveboxError(
            "INVALID_INPUT",
            "A stream of content must give Uint8Array chunks. Encode text first.",
          );
        }
        await writer.write(chunk);
      }
      return await writer.finish();
    } finally {
      await writer.abort();
    }
  }

  /** Stages it while `use` runs. Unless a write keeps it meanwhile, it is then dropped. */
  async withStaged<T>(source: ContentSource, use: (staged: StagedContent) => Promise<T>): Promise<T> {
    const staged = await this.stage(source);
    try {
      return await use(staged);
    } finally {
      await staged.discard();
    }
  }

  /**
   * Makes staged content permanent, or shares stored content, until `release(owner)`. Call it in the transaction that
   * writes the owner's row. If that rolls back, the staged bytes are gone.
   */
  keep(content: ContentRef, owner: string): ContentRef {
    const { sha256, size } = content;
    this.#doubt(sha256);
    if (content instanceof StagedContent) this.#db.syncWith(this.#dir);
    // Always over the old file, which repairs a damaged one and takes as long whether or not the bytes were known.
    const isMoved = content instanceof StagedContent && content.moveTo(this.#path(sha256));
    if (!isMoved && this.#storedSize(sha256) !== size) {
      throw new GloveboxError("NOT_FOUND", "That content is no longer in the store. Store its bytes again.");
    }
    this.#db.run("INSERT OR IGNORE INTO content_refs VALUES (?, ?, ?)", owner, sha256, size);
    return { sha256, size };
  }

  /** Call it in a transaction. Files that nothing else refers to go once that commits. */
  release(owner: string, onlySha256?: string): void {
    const sql = "DELETE FROM content_refs WHERE owner = ? AND coalesce(sha256 = ?, TRUE) RETURNING sha256";
    const released = this.#db.all<ContentRef>(sql, owner, onlySha256 ?? null);
    for (const { sha256 } of released) this.#doubt(sha256);
  }

  /**
   * Chunks of at most 1 MiB. The last is held back until the hash is right, so no reader gets damaged bytes whole.
   * For a reader that keeps only so many chunks at a time, their memory is used again, which halves the cost.
   */
  async *stream(content: ContentRef, kept = Number.POSITIVE_INFINITY): AsyncGenerator<Uint8Array, void> {
    const { sha256, size } = content;
    let file: FileHandle | undefined;
    try {
      file = await open(content[STAGED_FILE] ?? this.#path(sha256), "r");
      if ((await file.stat()).size !== size) throw corrupt(sha256, "has the wrong size");
      const hash = createHash("sha256");
      const read = chunkReader(file, kept + 1);
      let left = size;
      let next = read(left);
      do {
        const chunk = await next;
        if (chunk.length === 0 && left > 0) throw corrupt(sha256, "has the wrong size");
        hash.update(chunk);
        left -= chunk.length;
        if (left === 0 && hash.digest("hex") !== sha256) throw corrupt(sha256, "does not match its hash");
        // The disk works while the reader does.
        if (left > 0) next = read(left);
        if (chunk.length > 0) yield chunk;
      } while (left > 0);
    } catch (error) {
      throw causeOf(error) === "ENOENT" ? corrupt(sha256, "is missing") : storeFailed(error);
    } finally {
      await file?.close();
    }
  }

  async read(content: ContentRef): Promise<Buffer> {
    const whole = Buffer.alloc(content.size);
    let filled = 0;
    for await (const chunk of this.stream(content, 1)) {
      whole.set(chunk, filled);
      filled += chunk.length;
    }
    return whole;
  }

  /**
   * Tidies up after processes that have died, given their temporary files. A row and its file's new name go to the disk
   * side by side, so a power cut before either was acknowledged may have kept the row, and the file's old name.
   */
  async recover(left: string[]): Promise<void> {
    for (const file of left) {
      // Another process may have swept it meanwhile.
      const content = await hashStream(readUserFile(file)).catch(() => undefined);
      const isLost = () => content && !this.#isUnused(content.sha256) && !existsSync(this.#path(content.sha256));
      if (!content || !isLost()) continue;
      await this.#db.write(() => {
        this.#db.syncWith(this.#dir);
        if (isLost()) new StagedContent(file, content).moveTo(this.#path(content.sha256));
      });
    }
    await this.collect();
  }

  /** Removes every file that nothing refers to, such as one whose process died before its row was written. */
  async collect(): Promise<void> {
    for await (const { name } of await opendir(this.#dir, { bufferSize: 256 })) {
      if (SHA256.test(name) && this.#isUnused(name)) this.#doubtful.add(name);
    }
    await this.settle();
  }

  /** Whether some file may be left with no reference. */
  get hasDoubts(): boolean {
    return this.#doubtful.size > 0;
  }

  /** Removes the files that this process's transactions have left with no reference. */
  async settle(patience?: Patience): Promise<void> {
    const unused = new Set<string>();
    for (const sha256 of this.#doubtful) {
      if (this.#isUnused(sha256)) unused.add(sha256);
      else this.#doubtful.delete(sha256);
    }
    // Or a power cut could bring back a row whose file has gone.
    if (unused.size > 0) await this.#db.syncLog();
    while (unused.size > 0) await this.#db.write(() => this.#removeSome(unused), patience);
  }

  async *problems(): AsyncGenerator<string> {
    const after = (sha256: string) =>
      this.#db.get<ContentRef>(
        "SELECT sha256, size FROM content_refs WHERE sha256 > ? ORDER BY sha256 LIMIT 1",
        sha256,
      );
    for (let content = after(""); content; content = after(content.sha256)) {
      try {
        for await (const _ of this.stream(content, 1));
      } catch (error) {
        // No owner means that another process has erased it meanwhile.
        const row = this.#db.get<{ owner: string }>(
          "SELECT owner FROM content_refs WHERE sha256 = ? LIMIT 1",
          content.sha256,
        );
        if (row) yield `${row.owner}: ${errorInfo(error).message}`;
      }
    }
  }

  #path(sha256: string): string {
    if (!SHA256.test(sha256)) throw new GloveboxError("INVALID_INPUT", "A content hash is 64 lower-case hex digits.");
    return join(this.#dir, sha256);
  }

  #storedSize(sha256: string): number | undefined {
    return this.#db.get<ContentRef>("SELECT size FROM content_refs WHERE sha256 = ? LIMIT 1", sha256)?.size;
  }

  #tooLarge(maxBytes: number): GloveboxError {
    return maxBytes === this.#limits.artifactBytes
      ? limitExceeded("The content is too large", this.#limits, "artifactBytes")
      : new GloveboxError("LIMIT_EXCEEDED", `The content is too large; there is room for ${formatBytes(maxBytes)}.`);
  }

  #doubt(sha256: string): void {
    // With a lock file, a death before the doubt is settled is noticed.
    void this.#presence.id;
    this.#db.afterwards(this.#settleDoubts);
    this.#touched.add(sha256);
  }

  // The transaction's outcome stands. What cannot be removed stays in doubt, for the next try.
  readonly #settleDoubts = (): Promise<unknown> => {
    for (const sha256 of this.#touched) this.#doubtful.add(sha256);
    this.#touched.clear();
    // The write that waits for this does not also wait for another process's lock.
    const settling = this.settle({ deadline: 0 }).catch(() => void this.settle().catch(() => {}));
    this.removing = Promise.all([this.removing, settling]).then(() => {});
    return settling;
  };

  #removeSome(unused: Set<string>): void {
    this.#db.syncWith(this.#dir);
    const until = performance.now() + REMOVING_MS;
    for (const sha256 of unused) {
      // Asked again under the lock, since another process may have stored the same bytes just now.
      if (this.#isUnused(sha256)) io(() => this.#remove(this.#path(sha256)));
      this.#doubtful.delete(sha256);
      unused.delete(sha256);
      if (performance.now() > until) break;
    }
  }

  #remove(file: string): void {
    const size = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
    rmSync(file, { force: true });
    this.freedBytes += size;
  }

  #isUnused(sha256: string): boolean {
    return this.#storedSize(sha256) === undefined;
  }
}

/** Reads the next chunk of the bytes that are `left`. After `count` chunks, it uses the memory of the oldest again. */
function chunkReader(file: FileHandle, count: number): (left: number) => Promise<Buffer> {
  const rooms: Buffer[] = [];
  return (left) => {
    const length = Math.min(left, CHUNK_BYTES);
    const room = (rooms.length === count && rooms.shift()) || Buffer.allocUnsafeSlow(length);
    if (Number.isFinite(count)) rooms.push(room);
    const chunk = file.read(room, 0, length).then(({ bytesRead }) => room.subarray(0, bytesRead));
    // It fails unread if the reader stops early.
    chunk.catch(() => {});
    return chunk;
  };
}

function corrupt(sha256: string, fault: string): GloveboxError {
  return new GloveboxError(
    "ARTIFACT_CORRUPT",
    `The stored file content/${sha256} ${fault}. Store the same bytes again, or restore it from a backup.`,
  );
}

/** Makes the names in a folder survive a power cut. */
export function syncFolder(dir: string): void {
  // Windows cannot sync a folder; its file system journals names itself.
  if (process.platform === "win32") return;
  const descriptor = io(() => openSync(dir, "r"));
  try {
    io(() => fsyncSync(descriptor));
  } finally {
    closeSync(descriptor);
  }
}
