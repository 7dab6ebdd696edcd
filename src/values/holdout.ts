// Which rows of an evaluation are scored when. Attempts get the feedback rows, and the close gets those held back.

/** The rows that one call to an evaluator scores. */
export type Rows = "feedback" | "held_back" | "all";

/** How many ids `select` gave, and how many of all the ids are held back. */
export type RowCounts = [rows: number, heldBack: number];

export const DEFAULT_HOLDOUT = 0.5;

type Id = string | number;

/**
 * The ids to score, in the given order. `share` of the distinct ids is held back, rounded down: those with the lowest
 * hashes. So the split depends on the set of ids alone, and never on their order or their labels.
 */
export function selectRows<Each extends Id>(
  ids: Iterable<Each>,
  rows: Rows,
  share: number,
  chosen?: Iterable<Id>,
): { selected: Each[]; counts: RowCounts } {
  const all = Array.from(ids);
  if (rows === "all") return { selected: all, counts: [all.length, 0] };
  const isHeldBack = chosen ? among(all, chosen) : lowestHashes(all, share);
  const selected = all.filter((_, row) => isHeldBack(row) === (rows === "held_back"));
  const heldBack = rows === "held_back" ? selected.length : all.length - selected.length;
  if (heldBack > 0 && heldBack < all.length) return { selected, counts: [selected.length, heldBack] };
  const problem = heldBack === 0 ? "No row would be held back" : "No row would be left for feedback";
  const fix = chosen ? "Mark some rows for each use" : "Add rows, or raise holdout";
  throw new Error(`${problem}, of ${all.length}. ${fix}. To score every row in each attempt, set holdout to 0.`);
}

function among(ids: Id[], chosen: Iterable<Id>): (row: number) => boolean {
  const names = new Set(Array.from(chosen, String));
  return (row) => names.has(String(ids[row]));
}

function lowestHashes(ids: Id[], share: number): (row: number) => boolean {
  // Loops, since a typed array's own `from` and `filter` box every number.
  const hashes = new Float64Array(ids.length);
  for (let row = 0; row < ids.length; row++) hashes[row] = hash(String(ids[row]));
  const sorted = hashes.slice();
  // Numbers that are not negative have the order of their bits, which are quicker to compare.
  new BigUint64Array(sorted.buffer).sort();
  let size = 0;
  for (let at = 0; at < sorted.length; at++) {
    if (size === 0 || sorted[at] !== sorted[size - 1]) sorted[size++] = sorted[at] as number;
  }
  const distinct = sorted.subarray(0, size);
  // 0.29 of 100 rows is 29, though the product is a little less in floating point.
  const count = Math.floor(Number((distinct.length * share).toPrecision(15)));
  const limit = distinct[Math.min(count, distinct.length - 1)] as number;
  return (row) => (hashes[row] as number) < limit;
}

/** 53 well-mixed bits. Stored evaluations depend on it: a change would give feedback on rows that were held back. */
function hash(text: string): number {
  let high = 0x811c9dc5;
  let low = 0x9e3779b9;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    high = mix(high ^ code);
    low = mix(low + code);
  }
  return (mix(high + low) >>> 11) * 2 ** 32 + (low >>> 0);
}

/** The finalizer of MurmurHash3, by Austin Appleby (public domain). */
function mix(value: number): number {
  const first = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return second ^ (second >>> 16);
}

/** What a score is: feedback or final, and from how many rows. */
export interface ScoreBasis {
  /** With no rows held back, every score is final. */
  kind: "feedback" | "final";
  /** `null` where the evaluator does not use `select`, and so scores them all. */
  rows: number | null;
  rowsHeldBack: number;
}

/** The basis of an attempt's score, from the observations of its result. */
export function basisOf({ rows, rows_held_back: heldBack }: Record<string, unknown>): ScoreBasis {
  if (typeof rows !== "number" || typeof heldBack !== "number") return { kind: "final", rows: null, rowsHeldBack: 0 };
  return { kind: heldBack > 0 ? "feedback" : "final", rows, rowsHeldBack: heldBack };
}

export function describeBasis({ kind, rows, rowsHeldBack }: ScoreBasis): string {
  const noun = rows === 1 ? "row" : "rows";
  if (kind === "feedback") return `feedback, from ${rows} ${noun}; ${rowsHeldBack} held back`;
  if (rowsHeldBack > 0) return `final, from ${rows} held-back ${noun}`;
  return rows === null ? "final, from all rows" : `final, from all ${rows} ${noun}`;
}
