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
  for (const [position, { id, line }] of rows.entries()) {
    if (!id) throw new Fault("ID_MISMATCH", "The row has no id. Give it one, or remove it.", line);
    const key = plainSpelling(id);
    const earlier = positions.get(key);
    if (earlier !== undefined) {
      const message = `The id ${quote(id)} is also on line ${rows[earlier]?.line}. Keep one row for each id.`;
      throw new Fault("ID_MISMATCH", message, line);
    }
    positions.set(key, position);
  }
  return positions;
}

/** Puts the predicted values in the labels' order. It is given the labels' ids, and never their values. */
export function align<Value>(rows: Row[], values: Value[], labelIds: Map<string, number>): Value[] {
  const positions = indexIds(rows);
  for (const [id, position] of positions) {
    if (labelIds.has(id)) continue;
    const message = `The id ${quote(id)} is not among the labels. Correct it, or remove the row.`;
    throw new Fault("ID_MISMATCH", message, rows[position]?.line);
  }
  return Array.from(labelIds.keys(), (id) => {
    const value = values[positions.get(id) ?? -1];
    if (value !== undefined) return value;
    const count = `${labelIds.size - rows.length} of ${labelIds.size}`;
    throw new Fault("ID_MISMATCH", `It lacks ${count} ids, first ${quote(id)}. Add a row for each.`);
  });
}
