// A bounded look at an artifact. It is only ever data for a page: HTML comes as its source.
import { parse } from "csv-parse/sync";
import { formatBytes, MiB } from "../../src/limits.ts";
import { cut } from "../../src/values/text.ts";
import type { ArtifactRecord } from "../kernel/index.ts";

const TEXT_BYTES = 128 * 1024;
const IMAGE_BYTES = 8 * MiB;
const ROWS = 100;
const COLUMNS = 50;
const CELL_BYTES = 500;
const IMAGES = ["image/png", "image/jpeg", "image/gif", "image/webp", "image/avif", "image/svg+xml"];
const TABLES = ["text/csv", "text/tab-separated-values"];
const SEPARATORS = [",", "\t", ";", "|"];
const DIALECT = { relax_column_count: true, relax_quotes: true, skip_records_with_empty_values: true };

export type Preview =
  | { as: "image"; url: string }
  | { as: "table"; rows: string[][]; isCut: boolean }
  | { as: "json" | "text"; text: string; isCut: boolean }
  | { as: "nothing"; why: string };

export async function preview(
  { mediaType, size }: Pick<ArtifactRecord, "mediaType" | "size">,
  content: AsyncIterable<Uint8Array>,
): Promise<Preview> {
  const type = mediaType.replace(/\s*;.*/s, "").toLowerCase();
  if (size === 0) return { as: "nothing", why: "It is empty." };
  if (IMAGES.includes(type)) {
    if (size > IMAGE_BYTES) return { as: "nothing", why: `Images over ${formatBytes(IMAGE_BYTES)} are not shown.` };
    return { as: "image", url: `data:${type};base64,${(await head(content, size)).toString("base64")}` };
  }
  const bytes = await head(content, TEXT_BYTES);
  if (bytes.includes(0)) return { as: "nothing", why: "It is not text in UTF-8, nor an image that browsers show." };
  const isCut = size > TEXT_BYTES;
  const text = new TextDecoder().decode(bytes, { stream: isCut }).replace(/\r\n?/g, "\n");
  return (TABLES.includes(type) && table(text, isCut)) || { as: /[/+]json$/.test(type) ? "json" : "text", text, isCut };
}

/** The first `most` bytes, or all if there are fewer. */
export async function head(content: AsyncIterable<Uint8Array>, most: number): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of content) {
    chunks.push(chunk);
    size += chunk.length;
    if (size >= most) break;
  }
  return Buffer.concat(chunks, Math.min(size, most));
}

function table(text: string, isCut: boolean): Preview | undefined {
  const readings = SEPARATORS.map((delimiter) => {
    try {
      return parse(text, { ...DIALECT, delimiter, to: ROWS + 2, skip_records_with_error: isCut });
    } catch {
      // A quote is never closed. As text, the rows after it are at least on show.
      return [];
    }
  });
  const all = readings.reduce((best, each) => (evenness(each) > evenness(best) ? each : best));
  // The last row of a cut text may have lost its end.
  const rows = (isCut ? all.slice(0, -1) : all).slice(0, ROWS + 1);
  if (rows.length === 0) return undefined;
  return {
    as: "table",
    rows: rows.map((row) => row.slice(0, COLUMNS).map((cell) => cut(cell, CELL_BYTES))),
    isCut: isCut || rows.length < all.length || rows.some((row) => row.length > COLUMNS),
  };
}

/** The right separator splits the most rows into one same number of cells. */
function evenness(rows: string[][]): number {
  const counts = new Map<number, number>();
  for (const { length } of rows) if (length > 1) counts.set(length, (counts.get(length) ?? 0) + 1);
  return Math.max(0, ...counts.values());
}
