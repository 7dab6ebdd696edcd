// JSON from people and models. JavaScript rounds long integers, such as ids, without a word, and these checks do not.
import { GloveboxError, messageOf } from "../errors.ts";
import { formatPath, isObject } from "../values/json.ts";
import { cut, printable } from "../values/text.ts";
import type { ValueSchema } from "./schema.ts";

const FIX = "Send it as text, in an input that is declared with type: string.";

/** `JSON.parse`, but it throws `INVALID_INPUT` for an integer that it would change. `source` says where the text is from. */
export function parseJson(text: string, source: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (cause) {
    throw new GloveboxError("INVALID_INPUT", `${source} is not JSON: ${messageOf(cause)}`, { cause });
  }
  refuseRounding(text, source);
  return value;
}

/** Takes JSON, or one number as it was typed. */
export function refuseRounding(text: string, source: string): void {
  if (!/\d{16}/.test(text)) return;
  let isInString = false;
  for (const [token] of text.matchAll(/\\.|"|\d[\d.eE+-]*/g)) {
    if (token === '"') isInString = !isInString;
    if (isInString || !/^\d{16,}(\.0*)?$/.test(token) || keepsDigits(token)) continue;
    const problem = `${source} has the integer ${cut(token, 80)}, which JavaScript cannot hold exactly`;
    throw new GloveboxError("INVALID_INPUT", `${problem}. ${FIX}`);
  }
}

/** Whether JavaScript writes the number back with the same digits, though perhaps with an exponent. */
function keepsDigits(integer: string): boolean {
  const digitsOf = (text: string) => text.replace(/\.|e.*/g, "").replace(/^0+/, "");
  const [given, kept] = [digitsOf(integer), digitsOf(Number(integer).toExponential())];
  return given === kept.padEnd(given.length, "0");
}

/**
 * For arguments that another parser has read already, so that their digits are lost. The value must have passed
 * `findJsonFault`.
 */
export function refuseRounded(value: unknown, schema: ValueSchema | undefined, path: PropertyKey[] = []): void {
  if (typeof value === "number" && mayBeRounded(value, schema)) {
    const problem = `${printable(cut(formatPath("inputs", path), 200))} is an integer past ${Number.MAX_SAFE_INTEGER}`;
    throw new GloveboxError("INVALID_INPUT", `${problem}, which JavaScript cannot hold exactly. ${FIX}`);
  }
  if (typeof value !== "object" || value === null) return;
  const declared = propertiesOf(schema);
  for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    path.push(key);
    refuseRounded(item, typeof key === "number" ? schema?.items : declared.get(key), path);
    path.pop();
  }
}

/** A quantity such as 2.5e18 has few digits, and from 1e21 on JSON is written with an exponent. An id is neither. */
function mayBeRounded(value: number, schema: ValueSchema | undefined): boolean {
  if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return false;
  return schema?.type === "integer" || (Math.abs(value) < 1e21 && Number(value.toPrecision(10)) !== value);
}

/** Models send `null` for what they mean to leave out. It stays where the schema says nothing, and so admits it. */
export function withoutOptionalNulls(value: unknown, schema: ValueSchema | undefined): unknown {
  if (Array.isArray(value) && schema?.items) return value.map((item) => withoutOptionalNulls(item, schema.items));
  if (!isObject(value) || !schema?.properties || typeof value.toJSON === "function") return value;
  const declared = propertiesOf(schema);
  return Object.fromEntries(
    Object.entries(value)
      .filter(([name, item]) => item !== null || declared.get(name)?.required !== false)
      .map(([name, item]) => [name, withoutOptionalNulls(item, declared.get(name))]),
  );
}

function propertiesOf(schema: ValueSchema | undefined) {
  return new Map(schema?.properties?.map((property) => [property.name, property]));
}
