import { statSync } from "node:fs";

interface Connection {
  /** It knows something that a new one would not. The kernel then sends it one call's tasks alone, until "close". */
  readonly hasState: boolean;
  close(): void;
}

/** The last connection, kept open for the next task. One to a file that has been erased meanwhile is not used again. */
export class Kept<Kind extends Connection> {
  current: Kind | undefined;
  #file = "";
  #inode: bigint | undefined;

  to(file: string, open: (file: string) => Kind): Kind {
    const kept = file === this.#file ? this.current : undefined;
    if (kept && (kept.hasState || this.#inode === inodeOf(file))) return kept;
    this.close();
    this.current = open(file);
    this.#file = file;
    this.#inode = inodeOf(file);
    return this.current;
  }

  close(): void {
    const { current } = this;
    this.current = undefined;
    current?.close();
  }
}

// No other file gets the number of one that is still open.
function inodeOf(file: string): bigint | undefined {
  return statSync(file, { bigint: true, throwIfNoEntry: false })?.ino;
}
