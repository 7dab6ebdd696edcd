import { Fault, quote } from "./fault.ts";
import { plainSpelling } from "./ids.ts";
import { parseNumber, requireClearMarks } from "./numbers.ts";
import type { Column } from "./table.ts";

/** As programs and people write them, and as spreadsheets do in the larger languages. */
const BOOLEANS = new Map([
  ..."1 true yes wahr vrai verdadero verdadeiro vero waar истина".split(" ").map((word) => [word, "1"] as const),
  ..."0 false no falsch faux falso onwaar ложь".split(" ").map((word) => [word, "0"] as const),
]);

/** These are truth values only as a pair: N and F may well be two other classes. */
const LETTERS = new Map(Object.entries({ y: "1", n: "0", t: "1", f: "0" }));

/** Fixed-width exports pad with NUL, and text from web pages brings zero-width spaces. */
const INVISIBLE = /[\0\u200b\u2060\ufeff]/g;
/** How R, databases and people write a gap. */
const GAP = /^(?:n\/?a|null|[+-]?inf)$/i;

/** A form that ignores letter case, spacing and how a number is written. */
export function looseClass(written: string): string {
  const cell = written.replace(INVISIBLE, "");
  const number = parseNumber(cell);
  // Past this size, different codes would round to one number.
  if (Math.abs(number) <= Number.MAX_SAFE_INTEGER) return String(number);
  return plainSpelling(cell).normalize("NFKC").toUpperCase().toLowerCase().replace(/\s+/g, "");
}

/** Whether a cell is a number strictly between 0 and 1. */
export function isFraction(cell: string): boolean {
  const number = parseNumber(cell);
  return number > 0 && number < 1;
}

/** Says which cells, of the labels and of the predictions, are the same class. */
export class Classes {
  readonly #exact: boolean;
  /** Elsewhere "yes" and "1" are different answers, and "no" may be Norwegian. */
  readonly #yesOrNo: boolean;

  constructor(feedback: Column, exact: boolean) {
    this.#exact = exact;
    const names = [...new Set(feedback.cells)].map(looseClass);
    const areAll = (pair: RegExp) => names.every((name) => pair.test(name));
    this.#yesOrNo = names.every((name) => BOOLEANS.has(name)) || areAll(/^[yn]$/) || areAll(/^[tf]$/);
  }

  of(cell: string): string {
    if (this.#exact) return cell.normalize("NFC");
    const loose = looseClass(cell);
    return (this.#yesOrNo && (BOOLEANS.get(loose) ?? LETTERS.get(loose))) || loose;
  }

  read(column: Column): string[] {
    const distinct = [...new Set(column.cells)];
    if (!this.#exact) requireClearMarks(column, distinct);
    const classOf = new Map(distinct.map((cell) => [cell, this.of(cell)]));
    return column.cells.map((cell) => classOf.get(cell) as string);
  }

  /** Labels `a` and `A` are a slip or two classes. Merging two would inflate every score, so neither is guessed. */
  readLabels(column: Column): string[] {
    const classes = this.read(column);
    if (this.#exact) return classes;
    const cells = [...new Set(column.cells)];
    // 1.0 is how pandas writes 1. But beside codes such as 250.1, the codes 250 and 250.0 may differ.
    const hasDecimals = cells.some((cell) => Math.abs(parseNumber(cell) % 1) > 0);
    const spelling = (cell: string) => (hasDecimals ? cell.normalize("NFC") : plainSpelling(cell)).replace(/\s+/g, " ");
    const lineOf = (cell: string) => column.lines[column.cells.indexOf(cell)];

    const firstSeen = new Map<string, string>();
    for (const cell of cells) {
      const name = this.of(cell);
      const first = firstSeen.get(name) ?? cell;
      firstSeen.set(name, first);
      if (spelling(first) === spelling(cell)) continue;
      const message =
        `${quote(cell)} would count as the same class as ${quote(first)} on line ${lineOf(first)}. ` +
        "Spell them alike or, if they are two classes, give the evaluation the input classes: exact.";
      throw new Fault("BAD_ROW", message, lineOf(cell));
    }
    return classes;
  }
}

/** Among words, NA may be Namibia. Among numbers, or True and False, it is a row with no label. */
export function refuseGaps({ cells, lines }: Column): void {
  const distinct = [...new Set(cells)];
  const words = distinct.filter((cell) => Number.isNaN(parseNumber(cell)) && !/^(?:true|false)$/i.test(cell));
  const [gap] = words;
  if (gap === undefined || words.length === distinct.length || !words.every((word) => GAP.test(word))) return;
  const fix = "Give the row a label or, if this is a class, give the evaluation the input classes: exact.";
  throw new Fault("MISSING_VALUE", `${quote(gap)} looks like a missing value. ${fix}`, lines[cells.indexOf(gap)]);
}

/** "1" or "0" for a word such as True or no. */
export const truthValue = (cell: string): string | undefined => BOOLEANS.get(looseClass(cell));
