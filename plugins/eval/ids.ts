import { Fault, quote } from "./fault.ts";
import type { Column } from "./table.ts";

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

/** Each id, in its plain spelling, with its row. */
export function indexIds(ids: Column): Map<string, number> {
  const rows = new Map<string, number>();
  for (let row = 0; row < ids.cells.length; row++) {
    const id = idAt(ids, row);
    const earlier = rows.get(id);
    if (earlier !== undefined) throw repeated(ids, row, earlier);
    rows.set(id, row);
  }
  return rows;
}

/** For each row of the labels, the row of the predictions that has its id. */
export function align(ids: Column, labelRows: Map<string, number>): number[] {
  const sources = new Array<number>(labelRows.size).fill(-1);
  for (let row = 0; row < ids.cells.length; row++) {
    const labelRow = labelRows.get(idAt(ids, row));
    if (labelRow === undefined) {
      const message = `The id ${quote(ids.cells[row] as string)} is not among the labels. Correct it, or remove the row.`;
      throw new Fault("ID_MISMATCH", message, ids.lines[row]);
    }
    const earlier = sources[labelRow] as number;
    if (earlier >= 0) throw repeated(ids, row, earlier);
    sources[labelRow] = row;
  }
  const lacking = labelRows.size - ids.cells.length;
  if (lacking === 0) return sources;
  const first = quote([...labelRows.keys()][sources.indexOf(-1)] as string);
  throw new Fault("ID_MISMATCH", `It lacks ${lacking} of ${labelRows.size} ids, first ${first}. Add a row for each.`);
}

function idAt({ cells, lines }: Column, row: number): string {
  const id = cells[row];
  if (!id) throw new Fault("ID_MISMATCH", "The row has no id. Give it one, or remove it.", lines[row]);
  return plainSpelling(id);
}

function repeated({ cells, lines }: Column, row: number, earlier: number): Fault {
  const message = `The id ${quote(cells[row] as string)} is also on line ${lines[earlier]}. Keep one row for it.`;
  return new Fault("ID_MISMATCH", message, lines[row]);
}
