// This build of csv-parse brings its own Buffer, so an evaluation loads no Node shims.
import { CsvError, parse } from "csv-parse/browser/esm/sync";
import type { Artifact } from "glovebox/sdk";
import { Fault, quote } from "./fault.ts";

const MAX_BYTES = 128 * 1024 * 1024;
const MAX_ROWS = 2_000_000;
const HEADER_WITHIN_LINES = 100;
const SEPARATORS = [",", ";", "\t", "|"];
const DIALECT = { record_delimiter: "\n", trim: true, relax_column_count: true, skip_empty_lines: true };

export interface Row {
  id: string;
  value: string;
  line: number;
}

export interface Table {
  rows: Row[];
  separator: string;
}

interface Header {
  names: string[];
  separator: string;
  line: number;
  /** Where the header starts in the text. */
  offset: number;
}

/** Reads a CSV file with an `id` column and one other. Nothing but the file itself decides how it is read. */
export async function readTable(file: Artifact): Promise<Table> {
  if (file.size > MAX_BYTES) {
    throw new Fault("TOO_LARGE", `It has ${file.size} bytes; the limit is 128 MiB. Keep only the ids and values.`);
  }
  const text = decode(await file.bytes()).replace(/\r\n?/g, "\n");
  const header = findHeader(text);
  return { rows: readRows(text, header), separator: header.separator };
}

function decode(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Fault("NOT_UTF8", 'It is not UTF-8 text. Save it as "CSV UTF-8".');
  }
}

const isId = (name: string): boolean => name.toLowerCase() === "id";

/** The header is the first line with an `id` cell beside another cell. Lines above it are titles. */
function findHeader(text: string): Header {
  const declared = /^"?sep=(.)/i.exec(text)?.[1];
  let offset = 0;
  for (const [index, line] of text.split("\n", HEADER_WITHIN_LINES).entries()) {
    for (const separator of declared ? [declared] : SEPARATORS) {
      const names = line.includes(separator) ? splitLine(line, separator) : [];
      if (names.length > 1 && names.some(isId)) return { names, separator, line: index + 1, offset };
    }
    offset += line.length + 1;
  }
  throw new Fault(
    "BAD_HEADER",
    `It starts with ${quote(text)}, and none of its first ${HEADER_WITHIN_LINES} lines is a header. ` +
      'Start it with one such as "id,value", and save it as "CSV UTF-8".',
  );
}

function splitLine(line: string, delimiter: string): string[] {
  const [cells = []] = parse(new TextEncoder().encode(line), { ...DIALECT, delimiter, skip_records_with_error: true });
  return cells.map((cell) => cell.trim());
}

function findColumns({ names, line }: Header): { first: number; id: number; value: number } {
  // pandas writes its index with no name, and calls it "Unnamed: 0" once it has read it back.
  const named = names.flatMap((name, column) => (/^(Unnamed: [\d.]+)?$/.test(name) ? [] : [column]));
  const id = names.findIndex(isId);
  const value = named.find((column) => !isId(names[column] ?? ""));
  if (named.length !== 2 || value === undefined) {
    throw new Fault(
      "BAD_HEADER",
      `The header is ${quote(names.join(", "))}. Keep id and one other named column.`,
      line,
    );
  }
  return { first: Math.min(id, value), id, value };
}

function readRows(text: string, header: Header): Row[] {
  const columns = findColumns(header);
  const rows: Row[] = [];
  let lastLine = header.line;

  function addRow(record: string[], { lines, records }: { lines: number; records: number }): null {
    if (records === 1) return null;
    if (records > MAX_ROWS + 1) throw new Fault("TOO_LARGE", "It has more than 2,000,000 rows. Use fewer.");
    const line = header.line + lines - 1;
    lastLine = line;
    const cells = record.map((cell) => cell.trim());
    // An unquoted "3,5" spills into the next cell, and must not be read as 3.
    const stray = cells.find((cell, at) => cell && at > columns.first && at !== columns.id && at !== columns.value);
    if (stray) {
      throw new Fault(
        "BAD_ROW",
        `${quote(stray)} is in no named column. Quote a value that holds the separator.`,
        line,
      );
    }
    const id = cells[columns.id] ?? "";
    const value = cells[columns.value] ?? "";
    if (id || value) rows.push({ id, value, line });
    return null;
  }

  try {
    const bytes = new TextEncoder().encode(text.slice(header.offset));
    parse(bytes, { ...DIALECT, delimiter: header.separator, on_record: addRow });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new Fault(
      "BAD_ROW",
      `The row that starts here has a stray or unclosed quote (${error.code}). ` +
        "Put quotes around the whole value, and double each quote inside it.",
      lastLine + 1,
    );
  }
  return rows;
}
