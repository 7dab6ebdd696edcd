import * as z from "zod";
import { isObject, type Json, type JsonObject } from "../values/json.ts";
import { type Document, MAX_PROBLEMS, type Path } from "./document.ts";
import { describeValue, quote, suggest } from "./wording.ts";

const MAX_NAME_LENGTH = 128;
/** The shapes made by `refused`, whose keys are never suggested. */
const REFUSED = new Set<unknown>();

export const text = z.string().trim().min(1, "is empty. Fill it in.");

/** Text of a given form. `fix` says what that form is. */
export function matching(pattern: RegExp | ((value: string) => boolean), fix: string): z.ZodString {
  const test = typeof pattern === "function" ? pattern : (value: string) => pattern.test(value);
  return z.string().refine(test, { error: ({ input }) => `cannot be ${quote(input)}. ${fix}` });
}

export const ID_PATTERN = new RegExp(`^[A-Za-z][\\w.:-]{0,${MAX_NAME_LENGTH - 1}}$`);
export const id = matching(
  ID_PATTERN,
  `Start with a letter, and use at most ${MAX_NAME_LENGTH} letters, digits, "_", ".", ":" and "-".`,
);

/** A name that people choose, in any script: a metric, a kind, an artifact's key. */
export const name = matching(
  (value) => value.length <= MAX_NAME_LENGTH && /^(?!__proto__$)(?!\s)[^\p{Cc}\p{Cs}]+(?<!\s)$/u.test(value),
  `Use 1 to ${MAX_NAME_LENGTH} printable characters with no space at either end, and not "__proto__".`,
);

export const withoutNul = z.string().refine((value) => !value.includes("\0"), "cannot hold a NUL character");

export const positiveInteger = z
  .number()
  .refine((value) => Number.isSafeInteger(value) && value > 0, "must be a whole number above 0.");

/** Users' own data. It passes untouched, whatever its keys. */
export const data = z.custom<JsonObject>(isObject, {
  error: ({ input }) => `must be a map of names to values, not ${describeValue(input)}.`,
});
export const anything = z.custom<Json>();
export const callback = z.custom((value) => typeof value === "function", "must be a function.").optional();
export const abortSignal = z
  .custom((value) => typeof Object(value).addEventListener === "function", "must be an AbortSignal.")
  .optional();

// With no message of zod's own, `reportIssue` can tell ours from none.
const PARSING = { reportInput: true, error: () => "" };

/** Checks one member of a list or a table. zod would keep every issue, and overflows its stack on very many. */
function member<T>(shape: z.ZodType<T>, value: unknown, key: PropertyKey, { issues }: z.RefinementCtx): T {
  if (issues.length > MAX_PROBLEMS) return z.NEVER;
  const { data, error } = shape.safeParse(value, PARSING);
  for (const issue of error?.issues ?? []) issues.push({ ...issue, path: [key, ...issue.path] } as z.core.$ZodRawIssue);
  return data as T;
}

export function list<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .array(z.unknown())
    .transform((items, context) => items.map((value, index) => member(item, value, index, context)))
    .default(() => []);
}

/** An object with fixed keys, for a method's options. `null` is a value like any other, and never means absent. */
export function exactly<T extends z.ZodRawShape>(shape: T): z.ZodType<z.output<z.ZodObject<T>>> {
  // The message carries the known keys to `reportIssue`, which words one problem for each unknown key.
  const known = Object.keys(shape)
    .filter((key) => !REFUSED.has(shape[key]))
    .join(" ");
  return z.strictObject(shape, { error: ({ code }) => (code === "unrecognized_keys" ? known : undefined) });
}

/** A map with fixed keys, in a file. A key with nothing after it counts as absent. */
export function fields<T extends z.ZodRawShape>(shape: T): z.ZodType<z.output<z.ZodObject<T>>> {
  const isKept = ([key, value]: [string, unknown]): boolean => value !== null || !Object.hasOwn(shape, key);
  return z.preprocess(
    (value) => (isObject(value) ? Object.fromEntries(Object.entries(value).filter(isKept)) : value),
    exactly(shape),
  );
}

/** A map whose keys people choose. It has no prototype, so looking up "constructor" finds nothing. */
export function table<T>(item: z.ZodType<T>, key: z.ZodType<string> = name): z.ZodType<Record<string, T>> {
  return data
    .transform((entries, context) => {
      const read: Record<string, T> = Object.create(null);
      for (const [name, value] of Object.entries(entries)) {
        read[member(key, name, name, context)] = member(item, value, name, context);
      }
      return read;
    })
    .prefault({});
}

/** Lets a map be written as just its main field: `train: data.csv` for `train: { path: data.csv }`. */
export function shorthand<T extends z.ZodType>(field: string, full: T): z.ZodType<z.output<T>> {
  return z.preprocess((value) => (typeof value === "string" ? { [field]: value } : (value ?? {})), full);
}

/** A key that is refused for a better reason than being unknown. */
export function refused(problem: string): z.ZodOptional<z.ZodNever> {
  const shape = z.never({ error: problem }).optional();
  REFUSED.add(shape);
  return shape;
}

/** Where problems go: a file's `Document`, or the list for a method's options. */
export type Problems = Pick<Document, "isFull" | "report"> & Partial<Pick<Document, "sourceOf">>;

/** Checks the part of a document at `path`. Gives `undefined` if it reported any problem. */
export function readShape<T>(document: Problems, shape: z.ZodType<T>, value: unknown, path: Path = []): T | undefined {
  if (document.isFull) return undefined;
  const result = shape.safeParse(value, PARSING);
  for (const issue of result.error?.issues ?? []) reportIssue(document, issue, [...path, ...issue.path]);
  return result.data;
}

const EXPECTED: Record<string, string> = {
  string: "text",
  number: "a number",
  boolean: "true or false",
  array: "a list",
  object: "a map of keys to values",
};

function reportIssue(document: Problems, issue: z.core.$ZodIssue, path: Path): void {
  if (document.isFull) return;
  const { input } = issue;
  if (issue.code === "unrecognized_keys") {
    const known = issue.message.split(" ").filter(Boolean);
    for (const key of issue.keys) {
      if (!document.isFull) document.report([...path, key], `is not a known key. ${suggest(key, known)}`);
    }
  } else if (input === undefined) document.report(path, "is missing. Add it.");
  else if (issue.message !== "") document.report(path, issue.message);
  else if (issue.code === "invalid_value") {
    document.report(path, `cannot be ${quote(input)}. ${suggest(input, issue.values.map(String))}`);
  } else if (issue.code === "invalid_type") document.report(path, wrongType(document, issue.expected, input, path));
}

function wrongType(document: Problems, expected: string, input: unknown, path: Path): string {
  const noun = EXPECTED[expected] ?? expected;
  const problem = `must be ${noun}, not ${describeValue(input)}.`;
  // The rest is advice on writing YAML.
  if (!document.sourceOf) return problem;
  if (input === null) return `is empty. Give ${noun}.`;
  if (expected === "string" && typeof input !== "object") {
    const typed = document.sourceOf(path) ?? String(input);
    const fix = /version$/.test(String(path.at(-1))) ? "Write three parts, such as 1.0.0." : "Put it in quotes.";
    return `must be text, but YAML reads ${typed} as a ${typeof input}. ${fix}`;
  }
  if (expected === "array") return `${problem} Put it in [brackets], or start each item with "- ".`;
  const isQuotedNumber = expected === "number" && typeof input === "string" && Number.isFinite(Number(input));
  return isQuotedNumber ? `${problem} Remove the quotes.` : problem;
}

/** Reports each name that an earlier one already took. */
export function reportRepeats(
  document: Document,
  names: readonly (readonly [name: string, path: Path])[],
  { ignoreCase = false } = {},
): void {
  const seen = new Map<string, Path>();
  for (const [name, path] of names) {
    const key = ignoreCase ? name.toLowerCase() : name;
    const first = seen.get(key);
    const rule = ignoreCase ? ", ignoring case" : "";
    if (first)
      document.report(path, `repeats ${quote(name)} of ${document.locate(first)}${rule}. Rename or remove one.`);
    else seen.set(key, path);
  }
}

/** Pairs each item of a list with its path. */
export function located<T>(items: readonly T[], ...path: PropertyKey[]): [T, Path][] {
  return items.map((item, index) => [item, [...path, index]]);
}
