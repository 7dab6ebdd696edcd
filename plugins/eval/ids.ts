import { Fault, quote } from "./fault.ts";
import { IdIndex } from "./id-index.ts";
import type { Column } from "./table.ts";

// Whole numbers as tools rewrite them: 7.0 (pandas), 7,0 (a spreadsheet), 1e+05 (R, NumPy). 7,000 may be 7000.
const ZERO_FRACTION = /^(-?\d+)(?:\.0+|,(?!000$)0+)$/;
const SCIENTIFIC = /^-?\d(?:[.,]\d+)?e\+\d\d$/i;
/** What a cell must hold to have another spelling. */
const RESPELLABLE = /[^ -~]|[.,+]/;

/** One spelling for a whole number, and for accented letters. Other text, 007 too, stays as it is. */
export function plainSpelling(cell: string): string {
  if (!RESPELLABLE.test(cell)) return cell;
  if (SCIENTIFIC.test(cell)) {
    const number = Number(cell.replace(",", "."));
    if (Number.isSafeInteger(number)) return String(number);
  }
  return ZERO_FRACTION.exec(cell)?.[1] ?? cell.normalize("NFC");
}

/** Each id, in its plain spelling, with its row. */
export function indexIds(ids: Column): IdIndex {
  const index = new IdIndex(ids.cells.map(plainSpelling));
  for (let row = 0; row < ids.cells.length; row++) {
    requireId(ids, row);
    const earlier = index.firstRows[row] as number;
    if (earlier < row) throw repeated(ids, row, earlier);
  }
  return index;
}

/** For each row of the labels, the row of the predictions that has its id. */
export function align(ids: Column, labels: IdIndex): Int32Array {
  const size = labels.ids.length;
  const sources = new Int32Array(size).fill(-1);
  const labelRows = labels.rowsOf(ids.cells.map(plainSpelling));
  for (let row = 0; row < ids.cells.length; row++) {
    requireId(ids, row);
    const labelRow = labelRows[row] as number;
    if (labelRow < 0) {
      const message = `The id ${quote(ids.cells[row] as string)} is not among the labels. Correct it, or remove the row.`;
      throw new Fault("ID_MISMATCH", message, ids.lines[row]);
    }
    const earlier = sources[labelRow] as number;
    if (earlier >= 0) throw repeated(ids, row, earlier);
    sources[labelRow] = row;
  }
  const lacking = size - ids.cells.length;
  if (lacking === 0) return sources;
  const first = quote(labels.ids[sources.indexOf(-1)] as string);
  throw new Fault("ID_MISMATCH", `It lacks ${lacking} of ${size} ids, first ${first}. Add a row for each.`);
}

function requireId({ cells, lines }: Column, row: number): void {
  if (!cells[row]) throw new Fault("ID_MISMATCH", "The row has no id. Give it one, or remove it.", lines[row]);
}

function repeated({ cells, lines }: Column, row: number, earlier: number): Fault {
  const message = `The id ${quote(cells[row] as string)} is also on line ${lines[earlier]}. Keep one row for it.`;
  return new Fault("ID_MISMATCH", message, lines[row]);
}
