import { type Classes, isFraction, looseClass, truthValue } from "./classes.ts";
import { Fault, quote } from "./fault.ts";
import { sameName } from "./header.ts";
import type { Labels } from "./labels.ts";
import { parseNumber } from "./numbers.ts";
import { type Column, requireFilled, type Table } from "./table.ts";

/** scikit-learn takes a row that is this close to 1 as it is. */
const EXACT_SUM = 1e-5;
/** What tools put before a class to name its column: p_cat, prob cat, .pred_cat, P(cat), class_1, p1, X1. */
const PREFIX = /^\.?(?:probability|proba?|pred(?:iction)?|p|class|x)(?:[ _.:]+(.+)|\((.+)\)|(\d+))$/i;

export interface Probabilities {
  name: string;
  values: number[];
}

/** One column, or several whose rows sum to 1. No label has a say in this. */
export function readProbabilities({ ids, columns }: Table, labelName: string): Probabilities[] {
  const chosen = withoutExtras(columns, labelName).map((column) => {
    requireFilled(column, ids);
    return { name: column.name, values: column.cells.map((_, row) => probabilityAt(column, row)) };
  });
  if (chosen.length === 1) return chosen;

  for (const [row, line] of ids.lines.entries()) {
    const sum = chosen.reduce((total, { values }) => total + (values[row] as number), 0);
    if (!isNearOne(sum, chosen.length)) {
      const fix = "Give each class a column, remove other columns of numbers, and make each row sum to 1.";
      throw new Fault("BAD_SUM", `The probabilities sum to ${Number(sum.toPrecision(6))}. ${fix}`, line);
    }
    // Otherwise rounding every value up would earn a better log loss.
    if (Math.abs(sum - 1) > EXACT_SUM) for (const { values } of chosen) values[row] = (values[row] as number) / sum;
  }
  return chosen;
}

/** Leaves room for each value to have been rounded to two decimals. */
const isNearOne = (sum: number, count: number): boolean => Math.abs(sum - 1) <= Math.min(0.005 * count, 0.05) + 1e-9;

const isProbability = (cell: string): boolean => Math.abs(parseNumber(cell) - 0.5) <= 0.5;

function probabilityAt({ cells, lines }: Column, row: number): number {
  const cell = cells[row] as string;
  const number = parseNumber(cell);
  if (number >= 0 && number <= 1) return number;
  throw new Fault("NOT_PROBABILITY", `${quote(cell)} is not a number from 0 to 1. Write one like 0.25.`, lines[row]);
}

/** Drops columns of text. One named as the labels' is may be the probability, the predicted class, or a class. */
function withoutExtras(columns: Column[], labelName: string): Column[] {
  const numeric = columns.filter(({ cells }) => cells.some((cell) => !Number.isNaN(parseNumber(cell))));
  const named = columns.find(({ name }) => sameName(name, labelName));
  if (numeric.length === 0) return named ? [named] : columns;
  if (!named || !numeric.includes(named)) return numeric;
  const others = numeric.filter((column) => column !== named);
  const [rival, ...more] = others.filter(({ cells }) => cells.every(isProbability));
  if (rival && more.length === 0 && rival.cells.some(isFraction) && !named.cells.some(isFraction)) {
    const problem = `${quote(named.name)} looks like classes, and ${quote(rival.name)} like their probabilities`;
    throw new Fault("BAD_HEADER", `${problem}. Keep only the ids and the probabilities.`);
  }
  if (more.length === 0) return [named];
  const sumAt = (row: number) => others.reduce((sum, { cells }) => sum + parseNumber(cells[row] as string), 0);
  return named.cells.every((_, row) => isNearOne(sumAt(row), others.length)) ? others : numeric;
}

/**
 * Each class with its probabilities. Of two, the positive class is last. A class that only held-back rows have may be
 * lacking, since no attempt could be told of it.
 */
export function nameClasses(columns: Probabilities[], labels: Labels, classes: Classes): Map<string, number[]> {
  const spellings = (cells: string[]) => new Map([...new Set(cells)].map((cell) => [classes.of(cell), cell]));
  const known = spellings(labels.feedback.cells);
  const readings = [(name: string) => name, (name: string) => withoutPrefix(name, labels.scored.name)];
  const headers = readings.map((read) => columns.map(({ name }) => read(name)));

  if (columns.length === 1) {
    const [{ values }] = columns as [Probabilities];
    const names = headers.flat();
    const inAttempts = positiveClass(names, known, classes);
    if (inAttempts === undefined) {
      const pair = [...known.values()].map(quote).join(" or ");
      const problem = `It is unclear whether ${quote(names[0] as string)} is the probability of ${pair}`;
      throw new Fault("MISSING_CLASS", `${problem}. Name the column as its class.`);
    }
    // The close may look at every label, which matters where the feedback rows showed only one of two classes.
    const all = new Map([...known, ...spellings(labels.scored.cells)]);
    // It refuses nothing, so a pair with no order is read as the attempt read the class that it knew.
    const asInAttempts = () => (all.has(inAttempts) ? inAttempts : ([...all.keys()].at(-1) as string));
    const positive = all.size === 2 ? (positiveClass(names, all, classes) ?? asInAttempts()) : inAttempts;
    // A third class that only held-back rows have gets no chance, as it would from a column for each class.
    const negative = [...known.keys()].find((name) => name !== positive) ?? ANY_OTHER;
    return new Map([
      [negative, values.map((value) => 1 - value)],
      [positive, values],
    ]);
  }

  const lacking = headers.map((names) => {
    const given = spellings(names);
    return [...known].filter(([name]) => !given.has(name)).map(([, spelling]) => spelling);
  });
  const names = headers[lacking.findIndex((some) => some.length === 0)];
  if (!names) {
    const [[spelling = ""] = []] = lacking.sort((a, b) => a.length - b.length);
    throw new Fault("MISSING_CLASS", `No column is named ${quote(spelling)}. Give each class a column, by its name.`);
  }
  if (spellings(names).size < names.length) {
    throw new Fault(
      "BAD_HEADER",
      `The header names a class twice: ${quote(names.join(", "))}. Keep one column for it.`,
    );
  }
  const named = columns.map(({ values }, at) => ({ name: names[at] as string, values }));
  named.sort((a, b) => compareClasses(a.name, b.name));
  return new Map(named.map(({ name, values }) => [classes.of(name), values]));
}

/** With one probability and one known class, every other class. No class has this name, as an empty label is refused. */
export const ANY_OTHER = "";

function withoutPrefix(name: string, labelName: string): string {
  if (name.toLowerCase().startsWith(`${labelName.toLowerCase()}_`)) return name.slice(labelName.length + 1) || name;
  return PREFIX.exec(name)?.slice(1).find(Boolean) ?? name;
}

/**
 * The class that the column is named after, or else the greater of two numbers or truth values. Two other words have
 * none: by the alphabet, as in scikit-learn's roc_auc_score, a score of fraud would be taken for one of legit.
 */
function positiveClass(names: string[], known: Map<string, string>, classes: Classes): string | undefined {
  const fix = "Give each class a column, by its name.";
  if (names[0] === "0") {
    throw new Fault(
      "BAD_HEADER",
      'The column "0" may be the class 0, or have no name. Call it "probability" or "p_0".',
    );
  }
  if (known.size > 2) throw new Fault("MISSING_CLASS", `It has one probability for ${known.size} classes. ${fix}`);
  const named = names.map((name) => classes.of(name)).find((name) => known.has(name));
  if (named !== undefined) return named;
  const mentioned = mentionedClass(names[0] as string, known);
  if (mentioned !== undefined) return mentioned;

  const [one, other] = [...known.values()] as [string, string?];
  if (other !== undefined) {
    const lead = signOf(one) - signOf(other);
    return lead ? classes.of(lead > 0 ? one : other) : undefined;
  }
  if (truthValue(one) === "0" || looseClass(one) === "-1") return classes.of("1");
  if (truthValue(one) === "1") return classes.of(one);
  const message = `The scored rows are all ${quote(one)}, so it is unclear which class the probability is of.`;
  throw new Fault("MISSING_CLASS", `${message} ${fix}`);
}

/** Greater for the positive class of a pair. NaN for a word that does not say which it is. */
function signOf(cell: string): number {
  if (/^(?:y|t|pos|positive)$/.test(looseClass(cell))) return 1;
  if (/^(?:n|f|neg|negative)$/.test(looseClass(cell))) return 0;
  return parseNumber(truthValue(cell) ?? cell);
}

const wordsOf = (text: string): string =>
  ` ${text.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2").replace(/[^\p{L}\p{N}]+/gu, " ")} `.toLowerCase();

/** The class that a header such as fraud_probability or isFraud speaks of. */
function mentionedClass(header: string, known: Map<string, string>): string | undefined {
  const words = wordsOf(header);
  const [longest, other] = [...known]
    .map(([name, spelling]) => ({ name, words: wordsOf(spelling), isWord: /\p{L}{2}/u.test(spelling) }))
    .filter((each) => each.isWord && words.includes(each.words))
    .sort((a, b) => b.words.length - a.words.length);
  if (!longest) return undefined;
  const rest = words.replace(longest.words, " ");
  if (!/ no[nt]? /.test(rest) && !(other && rest.includes(other.words))) return longest.name;
  throw new Fault("MISSING_CLASS", `It is unclear which class ${quote(header)} is of. Name the column as its class.`);
}

/** False before true, numbers by value, and text as Python sorts it. */
function compareClasses(one: string, other: string): number {
  const value = (cell: string) => parseNumber(truthValue(cell) ?? cell);
  return value(one) - value(other) || Number(one > other) - Number(one < other);
}
