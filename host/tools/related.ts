// A request seldom uses a tool's own words. These are the English terms that it most often stands for.
import { termsOf } from "./words.ts";

const SYNONYMS = [
  "image picture photo photograph",
  "website site webpage url",
  "email mail",
  "chart plot graph",
  "spreadsheet workbook excel",
  "video movie film",
  "audio sound recording",
  "meeting appointment",
  "delete remove erase",
  "duplicate repeated",
  "merge combine join",
  "find search lookup",
  "resize shrink enlarge",
  "price cost",
  "package parcel shipment",
  "medicine drug medication",
  "bug defect",
].map(termsOf);

const lastWords = (names: (string | undefined)[]) => new Set(names.flatMap((name) => termsOf(name ?? "").slice(-1)));

function namesOf(type: "currency" | "language", codes: string[]): (string | undefined)[] {
  const names = new Intl.DisplayNames("en", { type, fallback: "none" });
  return codes.map((code) => names.of(code));
}

const LETTERS = [..."abcdefghijklmnopqrstuvwxyz"];
const LANGUAGE_CODES = LETTERS.flatMap((first) => LETTERS.map((second) => first + second));
const CURRENCY_CODES = Intl.supportedValuesOf("currency");
const TIME_UNIT = /second|minute|hour|day|week|month|year|percent/;

/**
 * A request names a value where a tool names its kind: "200 euros" for a currency. The names are the runtime's own.
 * Many are ordinary words too, so one counts only in the place where such a value stands.
 */
const KINDS: [kind: string, place: RegExp, names: Set<string>][] = [
  ["language", /\b(?:in|into|to|from) (\p{L}+)/giu, lastWords(namesOf("language", LANGUAGE_CODES))],
  ["currency", /\d ?(\p{L}+)/gu, lastWords([...CURRENCY_CODES, ...namesOf("currency", CURRENCY_CODES)])],
  ["unit", /\d ?(\p{L}+)/gu, lastWords(Intl.supportedValuesOf("unit").filter((unit) => !TIME_UNIT.test(unit)))],
];

/** Terms that the query lacks, but that a tool for it may have. */
export function relatedTerms(query: string, terms: ReadonlySet<string>): string[] {
  const synonyms = SYNONYMS.filter((group) => group.some((term) => terms.has(term)));
  const kinds = KINDS.filter(([, place, names]) =>
    [...query.matchAll(place)].some(([, word = ""]) => termsOf(word).some((term) => names.has(term))),
  );
  return [...synonyms.flat(), ...kinds.flatMap(([kind]) => termsOf(kind))].filter((term) => !terms.has(term));
}
