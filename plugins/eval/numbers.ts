import { Fault, quote } from "./fault.ts";
import type { Row, Table } from "./table.ts";

/** Far below where sums overflow, so that whether scoring succeeds never depends on the labels. */
export const MAX_MAGNITUDE = 1e100;

const WITH_POINT = /^[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:[,\s'’]\d{3})+)(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
const WITH_COMMA = /^[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:[.\s'’]\d{3})+)(?:,\d+)?|,\d+)(?:e[+-]?\d+)?$/i;
/** The only shape that fits both, with two different values. */
const EITHER_WAY = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;

type Mark = "." | ",";

const withHyphen = (cell: string): string => cell.replace("−", "-");

/** The decimal marks with which a cell is a number. */
function possibleMarks(cell: string): Mark[] {
  const marks: Mark[] = WITH_POINT.test(cell) ? ["."] : [];
  return WITH_COMMA.test(cell) ? [...marks, ","] : marks;
}

/**
 * Gives a function that turns a cell of this table into a number in JavaScript's spelling, or `undefined` if it is
 * none. The table's other cells, and no other file, settle what 1,234 and 1.234 mean.
 */
export function numberSpeller({ rows, separator }: Table): (row: Row) => string | undefined {
  const proven = new Set<Mark>();
  for (const { value } of rows) {
    const [mark, other] = possibleMarks(withHyphen(value));
    if (mark && !other) proven.add(mark);
  }
  // Semicolon files come from places that write a thousand as 1.000, so there a point needs proof too.
  const decimal = {
    ",": proven.has(",") && !proven.has("."),
    ".": !proven.has(",") && (proven.has(".") || separator !== ";"),
  };

  return ({ value, line }) => {
    const cell = withHyphen(value);
    let [mark] = possibleMarks(cell);
    if (!mark) return undefined;
    if (EITHER_WAY.test(cell)) {
      mark = cell.includes(",") ? "," : ".";
      if (!decimal[mark]) {
        const whole = cell.replace(mark, "");
        const message = `${quote(value)} may have a thousands separator or a decimal mark. Write ${whole} or ${cell}0.`;
        throw new Fault("AMBIGUOUS_NUMBER", message, line);
      }
    }
    return cell.replace(mark === "." ? /[,\s'’]/g : /[.\s'’]/g, "").replace(",", ".");
  };
}

export function readNumbers(table: Table): number[] {
  const spell = numberSpeller(table);
  return table.rows.map((row) => {
    const number = Number(spell(row));
    if (Math.abs(number) <= MAX_MAGNITUDE) return number;
    const message = `${quote(row.value)} is not a number between -1e100 and 1e100. Write one like -1234.5 or 1.2e-3.`;
    throw new Fault("BAD_NUMBER", message, row.line);
  });
}
