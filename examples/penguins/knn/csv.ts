// A small CSV reader, so that this folder runs wherever it is copied. Your own plugin can import one from npm.
import type { Artifact } from "glovebox/sdk";

const SUMMARY = /^((grand |sub)?totals?|sum|average|mean):?$/i;

export interface Table {
  name: string;
  /** In lower case. */
  columns: string[];
  rows: Row[];
  separator: string;
}

export interface Row {
  line: number;
  cells: string[];
}

/** The header is the first line that has the column `key`. Lines above it are titles. */
export async function readTable(file: Artifact, key: string): Promise<Table> {
  const { name } = file;
  const lines = decode(await file.bytes(), name).split(/\r\n?|\n/);
  for (const [index, line] of lines.entries()) {
    for (const separator of [",", ";", "\t", "|"]) {
      const columns = split(line, separator)?.map((cell) => cell.toLowerCase()) ?? [];
      if (columns.length < 2 || !columns.includes(key)) continue;
      const twice = columns.find((column, at) => column && columns.indexOf(column) !== at);
      if (twice) throw new Error(`${name} has two columns named "${twice}". Rename one.`);
      const rows = lines.slice(index + 1).map((text, below) => {
        const line = index + below + 2;
        const cells = split(text, separator);
        if (cells && !cells.some(Boolean)) return [];
        if (cells && fits(cells, columns)) return [{ line, cells }];
        throw new Error(
          `${name}, line ${line}: the cells do not match the header. ` +
            "Give each column one cell, keep each row on one line, and quote a value that holds the separator.",
        );
      });
      const table = { name, columns, rows: rows.flat(), separator };
      refuseSummary(table);
      return table;
    }
  }
  throw new Error(`${name} has no header with the column "${key}" and at least one other. Add one.`);
}

/** A spreadsheet's row of totals would be learnt as one huge example. A word that recurs in its column is a category. */
function refuseSummary({ name, rows }: Table): void {
  const found = rows.flatMap(({ line, cells }) => {
    const word = cells.find(Boolean) ?? "";
    return SUMMARY.test(word) ? [{ line, word, at: cells.indexOf(word) }] : [];
  });
  for (const { line, word, at } of found) {
    if (rows.some((row) => row.line !== line && row.cells[at] === word)) continue;
    throw new Error(`${name}, line ${line}: the row "${word}" looks like a summary of the others. Remove it.`);
  }
}

function decode(bytes: Uint8Array, name: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${name} is not UTF-8 text. Save it as "CSV UTF-8".`);
  }
}

/** Gives `undefined` for a line with a stray quote. */
function split(line: string, separator: string): string[] | undefined {
  const cell = new RegExp(`(?: *"((?:[^"]|"")*)" *|([^"${separator}]*))([${separator}]|$)`, "y");
  const cells: string[] = [];
  for (let match = cell.exec(line); match; match = cell.exec(line)) {
    const [, quoted, bare = "", more] = match;
    cells.push((quoted?.replaceAll('""', '"') ?? bare).trim());
    if (!more) return cells;
  }
  return undefined;
}

function fits(cells: string[], columns: string[]): boolean {
  const width = columns.findLastIndex(Boolean) + 1;
  return cells.length >= width && !cells.slice(width).some(Boolean);
}

export function toCsv(rows: string[][]): string {
  const escaped = (cell: string) => (/[",]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  return rows.map((row) => `${row.map(escaped).join(",")}\n`).join("");
}
