import { GloveboxError } from "../errors.ts";
import { describeValue, quote, suggest } from "../formats/wording.ts";
import { isObject } from "../values/json.ts";

export function invalid(message: string): GloveboxError {
  return new GloveboxError("INVALID_MANIFEST", message);
}

/** Refuses what is not an object, or has a key that would be silently lost. */
export function checkKeys(owner: string, fields: unknown, known: readonly string[]): void {
  if (!isObject(fields)) throw invalid(`${owner} needs an object of fields, not ${describeValue(fields)}.`);
  const unknown = Object.keys(fields).find((key) => !known.includes(key));
  if (unknown !== undefined) throw invalid(`${owner} has no field ${quote(unknown)}. ${suggest(unknown, known)}`);
}

export function filledText(field: string, value: unknown): string {
  if (typeof value === "string" && value.trim() !== "") return value;
  throw invalid(`${field} cannot be empty. Give it some text.`);
}

export function oneOf<T extends string>(field: string, value: unknown, choices: readonly T[]): T {
  const choice = choices.find((each) => each === value);
  if (choice === undefined) throw invalid(`${field} cannot be ${quote(value)}. ${suggest(value, choices)}`);
  return choice;
}

export function copiedList<T>(field: string, value: readonly T[] | undefined): T[] {
  if (value == null || Array.isArray(value)) return [...(value ?? [])];
  throw invalid(`${field} must be an array, not ${describeValue(value)}.`);
}

export function copiedJson<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}
