import type { Artifact } from "glovebox/sdk";
import { CsvReader, QuoteError } from "./csv.ts";
import { Fault, quote } from "./fault.ts";
import { findHeader, HEADER_WITHIN_LINES, type Header } from "./header.ts";

const MAX_BYTES = 128 * 1024 * 1024;
const MAX_ROWS = 2_000_000;
const MAX_SHARED = 1_000;
const FENCE = /^ *(?:```|~~~)/m;
const MARKDOWN_RULE = /^:?-+:?$/;
/** With a spreadsheet's errors. NA, None and null are not here, since they are also the names of real classes. */
const MISSING = /^(?:|[+-]?nan|<na>|#n\/a|#name\?|#(?:div\/0|value|ref|num|null)!)$/i;

export interface Column {
  name: string;
  cells: string[];
  /** Each cell's line in the file. */
  lines: number[];
  /** The file's separator, which hints at its decimal mark. */
  separator: string;
}

export interface Table {
  ids: Column;
  columns: Column[];
}

export interface Layout {
  /** The positions of the columns to keep beside the ids. */
  choose(header: Header): number[];
  /** The labels' name for the ids, and the ids themselves, where this is a file of predictions. */
  expected?: { name: string; has(id: string): boolean };
}

export async function readTable(file: Artifact, layout: Layout): Promise<Table> {
  if (file.size > MAX_BYTES) {
    throw new Fault("TOO_LARGE", `It has ${file.size} bytes; the limit is 128 MiB. Keep only the ids and values.`);
  }
  const text = decode(await file.bytes()).replace(/\r\n?/g, "\n");
  const header = findHeader(text, layout.expected?.name);
  if (header) return readRows(textBelow(header, text), header, layout);
  throw new Fault(
    "BAD_HEADER",
    `It starts with ${quote(text)}, and none of its first ${HEADER_WITHIN_LINES} lines is a header that names a ` +
      'column of ids. Start it with one such as "id,value", and save it as "CSV UTF-8".',
  );
}

/** The given rows of a column, in the given order. */
export function take(column: Column, rows: number[]): Column {
  return { ...column, cells: pick(column.cells, rows), lines: pick(column.lines, rows) };
}

export function pick<Value>(values: ArrayLike<Value>, rows: number[]): Value[] {
  return rows.map((row) => values[row] as Value);
}

export function requireFilled({ cells, lines }: Column, ids: Column): void {
  const row = cells.findIndex((cell) => MISSING.test(cell));
  if (row < 0) return;
  const id = ids.cells[ids.lines.indexOf(lines[row] as number)] as string;
  const message = `The id ${quote(id)} has ${quote(cells[row] as string)} for its value. Give a value in every row.`;
  throw new Fault("MISSING_VALUE", message, lines[row]);
}

function decode(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Fault("NOT_UTF8", 'It is not UTF-8 text. Save it as "CSV UTF-8".');
  }
}

/** A table in a Markdown fence, as a language model writes it, ends where the fence does. */
function textBelow({ offset, names, id }: Header, text: string): string {
  const start = text.indexOf("\n", offset) + 1;
  const below = start > 0 ? text.slice(start) : "";
  const end = FENCE.test(text.slice(0, offset)) ? below.search(FENCE) : -1;
  if (end < 0) return below;
  const blocks = below.slice(end).split(FENCE, HEADER_WITHIN_LINES);
  if (blocks.some((block, at) => at % 2 === 0 && findHeader(block, names[id]))) {
    throw new Fault("BAD_ROW", "It has tables in more than one Markdown fence. Keep one table.");
  }
  return below.slice(0, end);
}

/** Equal cells become one string. A column of classes then takes little memory, and is quick to read again. */
function interner(): (cell: string) => string {
  const seen = new Map<string, string>();
  return (cell) => {
    if (seen.size === MAX_SHARED) return cell;
    const first = seen.get(cell);
    if (first === undefined) seen.set(cell, cell);
    return first ?? cell;
  };
}

function readRows(text: string, header: Header, { choose, expected }: Layout): Table {
  const { names, separator } = header;
  const chosen = choose(header);
  // Lists that grew a row at a time would be copied again and again.
  const room = Math.min(countLines(text), MAX_ROWS, Math.ceil(text.length / (chosen.length + 1)));
  const lines = new Array<number>(room);
  const column = (at: number): Column => ({ name: names[at] as string, cells: new Array(room), lines, separator });
  let rows = 0;
  const table = { ids: column(header.id), columns: chosen.map(column) };
  const firstNamed = names.findIndex(Boolean);
  const hasUnread = chosen.length < header.others.length;
  let first: { width: number; rowNames: boolean } | undefined;
  let lastLine = header.line;
  const shared = interner();

  /** R's write.table starts each row with its name, and gives that column no cell in the header. */
  function startsWithRowName(record: string[]): boolean {
    if (record.length !== names.length + 1 || !record.at(-1)) return false;
    if (!expected) return text.startsWith(`"1"${separator}`);
    if (!expected.has(record[header.id + 1] as string)) return false;
    // Unless R has quoted the name, 1,1,5 may as well be the id 1 and the value 1,5.
    const spill = separator === "," && expected.has(record[header.id] as string) && /^\d/.test(record.at(-1) ?? "");
    return text.startsWith('"') || !spill;
  }

  function addRow(cells: string[], line: number): void {
    if (!cells.some(Boolean)) return;
    if (!first && separator === "|" && MARKDOWN_RULE.test(cells[header.id] ?? "")) return;
    const width = cells.length;
    first ??= { width, rowNames: startsWithRowName(cells) };
    if (first.rowNames) cells.shift();

    // An unquoted "3,5" spills into the next cell, and must not be read as 3.
    const stray = cells.find((cell, at) => cell && at > firstNamed && !names[at]);
    if (stray) {
      const message = `${quote(stray)} is in no named column. Quote a value that holds the separator.`;
      throw new Fault("BAD_ROW", message, line);
    }
    const id = cells[header.id] ?? "";
    if (!id && !chosen.some((at) => cells[at])) return;
    // Where a column goes unread, only the count of cells shows that one has spilled into it.
    if ((hasUnread || first.rowNames) && width !== first.width) {
      const message =
        `The row has ${width} cells, and the first has ${first.width}. ` +
        "Give each column one cell, and quote a value that holds the separator.";
      throw new Fault("BAD_ROW", message, line);
    }
    lines[rows] = line;
    table.ids.cells[rows] = id;
    for (let index = 0; index < chosen.length; index++) {
      const at = chosen[index] as number;
      // Stopping at once keeps short rows under a wide header from filling the memory.
      if (index > 1 && at >= cells.length) {
        throw new Fault("MISSING_VALUE", `The id ${quote(id)} has too few cells. Give a value in every column.`, line);
      }
      (table.columns[index] as Column).cells[rows] = shared(cells[at] ?? "");
    }
    rows++;
  }

  const reader = new CsvReader(text, separator);
  let records = 0;
  try {
    for (let cells = reader.next(); cells; cells = reader.next()) {
      if (++records > MAX_ROWS) throw new Fault("TOO_LARGE", "It has more than 2,000,000 rows. Use fewer.");
      lastLine = header.line + reader.line;
      addRow(cells, lastLine);
    }
  } catch (error) {
    if (!(error instanceof QuoteError)) throw error;
    throw new Fault(
      "BAD_ROW",
      `The row that starts here has a stray or unclosed quote (${error.code}). ` +
        "Put quotes around the whole value, and double each quote inside it.",
      lastLine + 1,
    );
  }
  for (const list of [lines, table.ids.cells, ...table.columns.map(({ cells }) => cells)]) list.length = rows;
  return table;
}

function countLines(text: string): number {
  let count = 1;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}
