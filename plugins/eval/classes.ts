import { Fault, quote } from "./fault.ts";
import { plainSpelling } from "./ids.ts";
import { numberSpeller } from "./numbers.ts";
import type { Table } from "./table.ts";

/** Each row's class, in a form that ignores letter case, spacing and how a number is written. */
export function readClasses(table: Table): string[] {
  const spell = numberSpeller(table);
  return table.rows.map((row) => {
    const number = Number(spell(row));
    // Past this size, different codes would round to one number.
    if (Math.abs(number) <= Number.MAX_SAFE_INTEGER) return String(number);
    return plainSpelling(row.value).normalize("NFKC").toUpperCase().toLowerCase().replace(/\s+/g, "");
  });
}

/** Labels `a` and `A` are a slip or two classes. Merging two classes would inflate every score, so neither is guessed. */
export function readTrueClasses(table: Table): string[] {
  const classes = readClasses(table);
  const firstSeen = new Map<string | undefined, { spelling: string; line: number }>();
  for (const [position, { value, line }] of table.rows.entries()) {
    const spelling = plainSpelling(value).replace(/\s+/g, " ");
    const first = firstSeen.get(classes[position]);
    if (!first) firstSeen.set(classes[position], { spelling, line });
    else if (first.spelling !== spelling) {
      const message =
        `${quote(value)} would count as the same class as ${quote(first.spelling)} on line ${first.line}. ` +
        "Spell them alike or, if they are two classes, give them names that differ by more than case or spacing.";
      throw new Fault("BAD_ROW", message, line);
    }
  }
  return classes;
}
