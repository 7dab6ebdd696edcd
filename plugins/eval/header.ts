import { CsvReader, QuoteError } from "./csv.ts";

export const HEADER_WITHIN_LINES = 100;
const SEPARATORS = [",", ";", "\t", "|"];

/** PassengerId, row_id, Customer ID, ID_code. With a digit it is more likely an id than the name of their column. */
const ID_NAME = /^(?:[\p{L}_.-]*\p{Ll}I[dD]|[\p{L}_.-]+[_.-][iI][dD]|\p{L}+ I[dD]|[iI][dD][_ .-][\p{L}_]+)$/u;
/** These may be plain words, such as "valid" or "by id", so they count only in the first column. */
const LOOSE_ID_NAME = /^\p{L}+ ?id$/iu;
/** pandas writes its index with no name. Read back, that is "Unnamed: 0" in pandas and "...1" in R's readr. */
const NO_NAME = /^(?:Unnamed: [\d.]+|\.\.\.\d+)?$/i;

export interface Header {
  /** Empty for a column with no name. */
  names: string[];
  /** The position of the ids. */
  id: number;
  /** The positions of the other named columns. */
  others: number[];
  separator: string;
  line: number;
  /** Where the header starts in the text. */
  offset: number;
}

const bare = (name: string): string => name.toLowerCase().replace(/[\s_.-]/g, "");

/** R turns "Sale Price" into "Sale.Price", and people into "sale_price". */
export const sameName = (one: string, other: string): boolean => bare(one) === bare(other);

/** The header is the first line that names a column of ids beside another cell. Lines above it are titles. */
export function findHeader(text: string, idName = "id"): Header | undefined {
  const declared = /^"?sep=(.)/i.exec(text)?.[1];
  let likely: Header | undefined;
  let offset = 0;
  for (const [index, line] of text.split("\n", HEADER_WITHIN_LINES).entries()) {
    for (const separator of declared ? [declared] : SEPARATORS) {
      // NumPy writes its header as a comment.
      const cells = line.includes(separator) ? splitLine(line.replace(/^\s*#/, ""), separator) : [];
      const names = cells.map((cell) => (NO_NAME.test(cell) ? "" : cell));
      const id = names.length > 1 ? findIds(names, idName) : -1;
      if (id < 0) continue;
      const others = names.flatMap((name, at) => (name && at !== id ? [at] : []));
      const header = { names, id, others, separator, line: index + 1, offset };
      const certain = !/^\s*#/.test(line) && [idName, "id"].some((name) => sameName(names[id] as string, name));
      // "Run ID,7" above "id,y" is a title. But "7,id" below "TextId,language" is a row.
      if (certain && (!likely || likely.id === id)) return header;
      likely ??= header;
    }
    offset += line.length + 1;
  }
  return likely;
}

function findIds(names: string[], idName: string): number {
  const first = names.findIndex(Boolean);
  const candidates = [
    names.findIndex((name) => sameName(name, idName)),
    names.findIndex((name) => sameName(name, "id")),
    names.findIndex((name) => ID_NAME.test(name)),
    LOOSE_ID_NAME.test(names[first] ?? "") ? first : -1,
  ];
  return candidates.find((at) => at >= 0) ?? -1;
}

/** A title may hold any quotes. */
function splitLine(line: string, separator: string): string[] {
  try {
    return new CsvReader(line, separator).next() ?? [];
  } catch (error) {
    if (error instanceof QuoteError) return [];
    throw error;
  }
}
