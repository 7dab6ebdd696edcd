import { Fault, quote } from "./fault.ts";
import type { Row } from "./table.ts";

// Whole numbers as tools rewrite them: 7.0 (pandas), 7,0 (a spreadsheet), 1e+05 (R, NumPy). 7,000 may be 7000.
const ZERO_FRACTION = /^(-?\d+)(?:\.0+|,(?!000$)0+)$/;
const SCIENTIFIC = /^-?\d(?:[.,]\d+)?e\+\d\d$/i;

/** One spelling for a whole number, and for accented letters. Other text, 007 too, stays as it is. */
export function plainSpelling(cell: string): string {
  if (SCIENTIFIC.test(cell)) {
    const number = Number(cell.replace(",", "."));
    if (Number.isSafeInteger(number)) return String(number);
  }
  return ZERO_FRACTION.exec(cell)?.[1] ?? cell.normalize("NFC");
}

/** Each id's position among the rows. */
export function indexIds(rows: Row[]): Map<string, number> {
  const positions = new Map<string, number>();
  for (const [position, row] of rows.entries()) {
    const id = idOf(row);
    const earlier = positions.get(id);
    if (earlier !== undefined) throw repeated(row, rows[earlier]);
    positions.set(id, position);
  }
  return positions;
}

/** Puts the predicted values in the labels' order. It is given the labels' ids, and never their values. */
export function align<Value>(rows: Row[], values: Value[], labelIds: Map<string, number>): Value[] {
  const sources = new Int32Array(labelIds.size).fill(-1);
  for (const [source, row] of rows.entries()) {
    const position = labelIds.get(idOf(row));
    if (position === undefined) {
      const message = `The id ${quote(row.id)} is not among the labels. Correct it, or remove the row.`;
      throw new Fault("ID_MISMATCH", message, row.line);
    }
    const earlier = sources[position] as number;
    if (earlier >= 0) throw repeated(row, rows[earlier]);
    sources[position] = source;
  }
  return Array.from(labelIds, ([id, position]) => {
    const source = sources[position] as number;
    if (source >= 0) return values[source] as Value;
    const count = `${labelIds.size - rows.length} of ${labelIds.size}`;
    throw new Fault("ID_MISMATCH", `It lacks ${count} ids, first ${quote(id)}. Add a row for each.`);
  });
}

function idOf({ id, line }: Row): string {
  if (!id) throw new Fault("ID_MISMATCH", "The row has no id. Give it one, or remove it.", line);
  return plainSpelling(id);
}

function repeated({ id, line }: Row, earlier: Row | undefined): Fault {
  return new Fault("ID_MISMATCH", `The id ${quote(id)} is also on line ${earlier?.line}. Keep one row for it.`, line);
}
