import type { Table } from "./csv.ts";

/** A standardised number, a category, or `undefined` where the value is missing. */
export type Value = number | string | undefined;

export interface Feature {
  train: Value[];
  unseen: Value[];
}

const MISSING = /^(|na|n\/a|nan|null|\.|\?)$/i;
const NUMBER = /^[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?$/i;
/** 3,750 may be 3750 or 3.75. */
const GROUPED = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;

export function cellsOf(table: Table, column: string): (string | undefined)[] {
  const at = table.columns.indexOf(column);
  if (at < 0) throw new Error(`${table.name} has no column "${column}". Give both tables the same feature columns.`);
  return table.rows.map(({ cells }) => (MISSING.test(cells[at] ?? "") ? undefined : cells[at]));
}

/** Numbers are scaled by the training rows' mean and deviation, so that grams do not outweigh millimetres. */
export function readFeature(column: string, train: Table, unseen: Table): Feature {
  const known = cellsOf(train, column).filter((cell) => cell !== undefined);
  const isNumeric = known.filter((cell) => /^[+-]?[.,]?\d/.test(cell)).length > known.length / 2;
  if (!isNumeric) {
    const categories = (table: Table) => cellsOf(table, column).map((cell) => cell?.toLowerCase());
    return { train: categories(train), unseen: categories(unseen) };
  }

  const numbers = numbersOf(train, column).filter((value) => value !== undefined);
  const centre = mean(numbers);
  const deviation = Math.sqrt(mean(numbers.map((value) => (value - centre) ** 2))) || 1;
  const standardised = (table: Table) =>
    numbersOf(table, column).map((value) => (value === undefined ? undefined : (value - centre) / deviation));
  return { train: standardised(train), unseen: standardised(unseen) };
}

function numbersOf(table: Table, column: string): (number | undefined)[] {
  const cells = cellsOf(table, column);
  const shows = (mark: string) => cells.some((cell) => cell?.includes(mark) && !GROUPED.test(cell));
  // Semicolon files come from places that write a thousand as 1.000, so there a decimal point needs proof too.
  const mark = shows(",") ? "," : shows(".") || table.separator !== ";" ? "." : undefined;
  return cells.map((cell, at) => {
    if (cell === undefined) return undefined;
    const value = Number(cell.replace(",", "."));
    const ambiguous = GROUPED.test(cell) && !(mark && cell.includes(mark));
    if (NUMBER.test(cell) && Number.isFinite(value) && !ambiguous) return value;
    throw new Error(
      `${table.name}, line ${table.rows[at]?.line}: ${column} is ${JSON.stringify(cell)}. ` +
        "Write a number like 1234.5, with no unit or thousands separator, or leave the cell empty.",
    );
  });
}

function mean(values: number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

/** Squared Euclidean distance. A differing category counts 1, and so does a missing value, or gaps would look close. */
export function distance(features: Feature[], trainRow: number, unseenRow: number): number {
  let sum = 0;
  for (const { train, unseen } of features) {
    const a = train[trainRow];
    const b = unseen[unseenRow];
    if (typeof a === "number" && typeof b === "number") sum += (a - b) ** 2;
    else if (a === undefined || a !== b) sum += 1;
  }
  return sum;
}
