import {
  closeSync,
  constants,
  fsyncSync,
  openSync,
  readFileSync,
  readSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";

const STAMP_BYTES = 16;
/** Longer than the coarsest file system's tick. */
const BACKDATED_MS = 3000;

// https://www.sqlite.org/fileformat.html#the_write_ahead_log
const LOG_HEADER_BYTES = 32;
const FRAME_HEADER_BYTES = 24;

/** Page numbers, one bit each. */
export class PageSet {
  bits: Uint8Array;

  constructor(bits: Uint8Array = new Uint8Array()) {
    this.bits = bits;
  }

  add(page: number): void {
    const at = page >>> 3;
    if (at >= this.bits.length) this.bits = Buffer.concat([this.bits], at + 1024);
    this.bits[at] = (this.bits[at] ?? 0) | (1 << (page & 7));
  }

  has(page: number): boolean {
    return ((this.bits[page >>> 3] ?? 0) & (1 << (page & 7))) !== 0;
  }

  delete(page: number): void {
    if (this.has(page)) this.bits[page >>> 3] = (this.bits[page >>> 3] ?? 0) ^ (1 << (page & 7));
  }
}

/**
 * The pages of the database file that have been written since they were last scrubbed. The list is believed only
 * while the file has the time and size that the list records. So a write that it missed, by a crash or another
 * program, makes every page suspect. Use it only under the write lock.
 */
export class WrittenPages {
  readonly #database: string;
  readonly #list: string;

  constructor(database: string) {
    this.#database = database;
    this.#list = `${database}-pages`;
  }

  /** `undefined` if any page may have been written. */
  read(): PageSet | undefined {
    if (!statSync(this.#list, { throwIfNoEntry: false })) return undefined;
    const list = readFileSync(this.#list);
    return list.subarray(0, STAMP_BYTES).equals(this.#stamp()) ? new PageSet(list.subarray(STAMP_BYTES)) : undefined;
  }

  /** Lists the pages that are in the log, around the checkpoint that copies them into the file. */
  track<T>(checkpoint: () => T): T {
    const isListed = this.#orDiscard(() => {
      const pages = this.read();
      if (pages) this.#store(this.#addLogged(pages));
      return pages !== undefined;
    });
    const result = checkpoint();
    if (isListed) this.#orDiscard(() => this.#seal());
    return result;
  }

  /** The database file must have been synced. */
  replace(pages: PageSet): void {
    this.#orDiscard(() => {
      this.#store(pages);
      return this.#seal();
    });
  }

  // Losing the list costs only time.
  #orDiscard(work: () => boolean): boolean {
    try {
      if (work()) return true;
    } catch {}
    rmSync(this.#list, { force: true });
    return false;
  }

  /** With no stamp, and on the disk before the database changes. */
  #store({ bits }: PageSet): void {
    const list = openSync(this.#list, constants.O_WRONLY | constants.O_CREAT, 0o600);
    try {
      writeFileSync(list, Buffer.concat([Buffer.alloc(STAMP_BYTES), bits]));
      fsyncSync(list);
    } finally {
      closeSync(list);
    }
  }

  #seal(): true {
    // With a time in the past, even a write in the same tick of the clock changes it.
    const time = new Date(performance.timeOrigin + performance.now() - BACKDATED_MS);
    utimesSync(this.#database, time, time);
    writeFileSync(this.#list, this.#stamp(), { flag: "r+" });
    return true;
  }

  #stamp(): Buffer {
    const { mtimeNs, size } = statSync(this.#database, { bigint: true });
    return Buffer.from(BigInt64Array.of(mtimeNs, size).buffer);
  }

  // SQLite holds no lock on the log, so closing this descriptor drops none.
  #addLogged(pages: PageSet): PageSet {
    const log = openSync(`${this.#database}-wal`, "r");
    try {
      const header = Buffer.alloc(LOG_HEADER_BYTES);
      const frame = Buffer.alloc(FRAME_HEADER_BYTES);
      if (readSync(log, header, 0, header.length, 0) < header.length) return pages;
      const step = frame.length + header.readUInt32BE(8);
      for (let at = header.length; readSync(log, frame, 0, frame.length, at) === frame.length; at += step) {
        // Frames from before the log last began again have other salts, and were listed then.
        if (frame.compare(header, 16, 24, 8, 16) === 0) pages.add(frame.readUInt32BE(0));
      }
      return pages;
    } finally {
      closeSync(log);
    }
  }
}
