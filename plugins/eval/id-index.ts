/**
 * Finds rows by id. With a million ids the time goes to waiting for memory, and a Map took half of an attempt. This
 * table never regrows, and probes in short loops whose waits overlap. Only labels fill it, so no entrant can crowd it.
 */
export class IdIndex {
  readonly ids: string[];
  /** For each row, the first row that has its id. */
  readonly firstRows: Int32Array;
  /** Pairs of an id's hash and its row. At least half are empty, with the row -1. */
  readonly #slots: Int32Array;

  constructor(ids: string[]) {
    this.ids = ids;
    const slots = new Int32Array(2 ** Math.ceil(Math.log2(4 * ids.length + 4))).fill(-1);
    this.#slots = slots;
    this.firstRows = new Int32Array(ids.length);
    const all = hashes(ids);
    for (let row = 0; row < ids.length; row++) {
      const hash = all[row] as number;
      const at = this.#find(ids[row] as string, hash);
      if (slots[at + 1] === -1) {
        slots[at] = hash;
        slots[at + 1] = row;
      }
      this.firstRows[row] = slots[at + 1] as number;
    }
  }

  /** The row of each, or -1. */
  rowsOf(ids: string[]): Int32Array {
    const all = hashes(ids);
    const rows = new Int32Array(ids.length);
    for (let at = 0; at < ids.length; at++) {
      rows[at] = this.#slots[this.#find(ids[at] as string, all[at] as number) + 1] as number;
    }
    return rows;
  }

  /** The slot that holds the id, or the empty one where it belongs. */
  #find(id: string, hash: number): number {
    const slots = this.#slots;
    const mask = slots.length - 2;
    for (let at = hash & mask; ; at = (at + 2) & mask) {
      const row = slots[at + 1] as number;
      if (row === -1 || (slots[at] === hash && this.ids[row] === id)) return at;
    }
  }
}

/** FNV-1a, with the high bits folded into the low ones, which choose the slot. */
function hashes(ids: string[]): Int32Array {
  const all = new Int32Array(ids.length);
  for (let row = 0; row < ids.length; row++) {
    const id = ids[row] as string;
    let hash = 0x811c9dc5 | 0;
    for (let at = 0; at < id.length; at++) hash = Math.imul(hash ^ id.charCodeAt(at), 0x01000193);
    all[row] = hash ^ (hash >>> 15);
  }
  return all;
}
