import { Fault, quote } from "./fault.ts";
import type { Column } from "./table.ts";

/** Far below where sums overflow, so that whether scoring succeeds never depends on the labels. */
export const MAX_MAGNITUDE = 1e100;

type Mark = "." | ",";

/**
 * A number has an exponent or thousands separators, never both, and all its separators are the same character. Its
 * digits are in groups of three or, as in India, of two before the last three.
 */
function numberPattern(mark: Mark, otherMark: Mark): RegExp {
  const plain = String.raw`(?:\d+(?:[${mark}]\d${mark === "." ? "*" : "+"})?|[${mark}]\d+)(?:e[+-]?\d+)?`;
  const threes = String.raw`[1-9]\d{0,2}([${otherMark} '’])\d{3}(?:\1\d{3})*`;
  const indian = mark === "." ? String.raw`|[1-9]\d?(?:,\d\d)+,\d{3}` : "";
  return new RegExp(String.raw`^[+-]?(?:${plain}|(?:${threes}${indian})(?:[${mark}]\d+)?)$`, "i");
}

const WITH_POINT = numberPattern(".", ",");
const WITH_COMMA = numberPattern(",", ".");
/** The only shape that fits both, with two different values. */
const EITHER_WAY = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;
const AS_IN_JAVASCRIPT = /^[+-]?\d+(?:\.\d*)?(?:e[+-]?\d+)?$/i;
const SHORT_WHOLE = /^[+-]?[1-9]\d{0,2}$/;

/** Without the typographer's minus and spaces, and the marks of direction that Hebrew and Arabic put before a sign. */
function typed(cell: string): string {
  if (!/[^ -~]/.test(cell)) return cell;
  return cell
    .replaceAll("−", "-")
    .replace(/\p{Zs}/gu, " ")
    .replace(/\p{Bidi_Control}/gu, "");
}

/** A cell's value, or NaN if it is no number. The mark in 1,234 or 1.234 is taken for a decimal mark. */
export function parseNumber(cell: string): number {
  if (AS_IN_JAVASCRIPT.test(cell)) return Number(cell);
  const text = typed(cell);
  if (EITHER_WAY.test(text)) return Number(text.replace(",", "."));
  if (WITH_POINT.test(text)) return Number(text.replace(/[, '’]/g, ""));
  return WITH_COMMA.test(text) ? Number(text.replace(/[. '’]/g, "").replace(",", ".")) : Number.NaN;
}

/** Refuses 1,234 and 1.234 unless the column's other cells, and no others, show that the mark is a decimal mark. */
export function requireClearMarks({ cells, lines, separator }: Column, distinct = cells): void {
  if (!distinct.some((cell) => EITHER_WAY.test(typed(cell)))) return;
  const texts = distinct.map(typed);
  const point = texts.some((text) => WITH_POINT.test(text) && !WITH_COMMA.test(text));
  const comma = texts.some((text) => WITH_COMMA.test(text) && !WITH_POINT.test(text));
  // Commas between columns go with decimal points, and semicolons with a thousand written as 1.000. Tabs and pipes
  // go with either, and there 999 beside 1.001 looks like counting.
  const pointIsUsual = separator === "," || (separator !== ";" && !texts.some((text) => SHORT_WHOLE.test(text)));
  const decimal = { ",": comma && !point, ".": !comma && (point || pointIsUsual) };

  const at = texts.findIndex((text) => EITHER_WAY.test(text) && !decimal[text.includes(",") ? "," : "."]);
  const text = texts[at];
  if (text === undefined) return;
  const row = cells.indexOf(distinct[at] as string);
  const fix = `Write ${text.replace(/[.,]/, "")} or ${text}0.`;
  const message = `${quote(cells[row] as string)} may have a thousands separator or a decimal mark. ${fix}`;
  throw new Fault("AMBIGUOUS_NUMBER", message, lines[row]);
}

export function readNumbers(column: Column): number[] {
  requireClearMarks(column);
  return column.cells.map((cell, row) => {
    const number = parseNumber(cell);
    if (Math.abs(number) <= MAX_MAGNITUDE) return number;
    const message = `${quote(cell)} is not a number between -1e100 and 1e100. Write one like -1234.5 or 1.2e-3.`;
    throw new Fault("BAD_NUMBER", message, column.lines[row]);
  });
}
