import { inspect } from "./inspect.ts";

const isRecord = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

function cell(value: unknown): string {
  const isWide = isRecord(value) && !Array.isArray(value) && Object.keys(value).length > 2;
  return inspect(value, { depth: isWide ? -1 : 0, maxArrayLength: 3, breakLength: Infinity });
}

/** Columns of text, each with its heading first. */
function columnsOf(data: object, wanted?: string[]): string[][] {
  if (data instanceof Map || data instanceof Set) {
    const values = [...data.values()];
    return [
      ["(iteration index)", ...values.map((_, index) => String(index))],
      ...(data instanceof Map ? [["Key", ...[...data.keys()].map(cell)]] : []),
      ["Values", ...values.map(cell)],
    ];
  }
  const rows: unknown[] = Object.values(data);
  const keys = wanted ?? [...new Set(rows.filter(isRecord).flatMap(Object.keys))];
  const field = (row: unknown, key: string) => (isRecord(row) && Object.hasOwn(row, key) ? cell(row[key]) : "");
  return [
    ["(index)", ...Object.keys(data)],
    ...keys.map((key) => [key, ...rows.map((row) => field(row, key))]),
    ...(wanted || rows.every(isRecord) ? [] : [["Values", ...rows.map((row) => (isRecord(row) ? "" : cell(row)))]]),
  ];
}

/** The text of `console.table`. */
export function table(data: object, wanted?: string[]): string {
  const columns = columnsOf(data, wanted).map((cells) => ({
    cells,
    width: cells.reduce((width, text) => Math.max(width, text.length), 0),
  }));
  const rule = (joint: string) => columns.map(({ width }) => "─".repeat(width + 2)).join(joint);
  const [heading, ...rows] = (columns[0]?.cells ?? []).map(
    (_, row) => `│ ${columns.map(({ cells, width }) => cells[row]?.padEnd(width)).join(" │ ")} │`,
  );
  return [`┌${rule("┬")}┐`, heading, `├${rule("┼")}┤`, ...rows, `└${rule("┴")}┘`].join("\n");
}
