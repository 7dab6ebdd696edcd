// From a JSON Schema to a TypeScript type. The schema is untrusted, so its text only ever becomes a literal or a comment.
import { isObject, type Json } from "../values/json.ts";
import { printable } from "../values/text.ts";
import { childOf, keysOf } from "./json-schema.ts";

type Schema = Record<string, unknown>;

const MAX_DEPTH = 32;
/** References can make a small schema expand without end. Past this much text, the rest is `unknown`. */
const MAX_LENGTH = 100_000;
/** What a type cannot say, but a caller must know. */
const HINTS = "default format pattern minimum maximum exclusiveMinimum exclusiveMaximum minItems maxItems".split(" ");
const SCALARS = new Map(
  Object.entries({ string: "string", number: "number", integer: "number", boolean: "boolean", null: "null" }),
);

export const literal = (value: unknown): string => printable(JSON.stringify(value));
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** One member of an object type, under its comment. `rest` follows the name, as in `?: string`. */
export function member(name: string, rest: string, comment: string, indent: string): string {
  const prose = printable(comment.replace(/\s+/g, " ").trim()).replaceAll("*/", "*\\/");
  // Bare, `new(…)` would declare a constructor.
  const key = /^[A-Za-z_$][\w$]*$/.test(name) && !(name === "new" && rest.startsWith("(")) ? name : literal(name);
  return `${prose && `${indent}/** ${prose} */\n`}${indent}${key}${rest};\n`;
}

export function typeOfSchema(schema: unknown, indent = ""): string {
  return new TypeWriter(schema).write(schema, indent).text;
}

interface Type {
  text: string;
  /** It needs parentheses inside another type. */
  isCompound?: boolean;
}

const UNKNOWN: Type = { text: "unknown" };
const wrapped = ({ text, isCompound }: Type): string => (isCompound ? `(${text})` : text);

function joined(types: Type[], operator: "|" | "&"): Type {
  const known = types.filter((type) => type !== UNKNOWN);
  if (known.length === 0 || (operator === "|" && known.length < types.length)) return UNKNOWN;
  const texts = [...new Set(known.map(wrapped))];
  return texts.length === 1 ? (known[0] as Type) : { text: texts.join(` ${operator} `), isCompound: true };
}

class TypeWriter {
  readonly #root: unknown;
  /** The schemas that are being written, so that one that refers to itself ends. */
  readonly #open = new Set<unknown>();
  #room = MAX_LENGTH;

  constructor(root: unknown) {
    this.#root = root;
  }

  write(schema: unknown, indent: string): Type {
    if (schema === false) return { text: "never" };
    if (--this.#room < 0 || !isObject(schema) || this.#open.has(schema) || this.#open.size >= MAX_DEPTH) return UNKNOWN;
    this.#open.add(schema);
    const each = (schemas: unknown) => listOf(schemas).map((one) => this.write(one, indent));
    const parts = [
      this.#own(schema, indent),
      this.write(this.#referred(schema.$ref), indent),
      ...each(schema.allOf),
      joined(each(schema.anyOf), "|"),
      joined(each(schema.oneOf), "|"),
    ];
    this.#open.delete(schema);
    return joined(parts, "&");
  }

  #own(schema: Schema, indent: string): Type {
    const values = "const" in schema ? [schema.const] : listOf(schema.enum);
    if (values.length > 0)
      return joined(
        values.map((value) => ({ text: this.#spend(literal(value)) })),
        "|",
      );
    const implied = schema.properties ? "object" : schema.items ? "array" : [];
    const types = [...new Set([schema.type ?? implied].flat()), ...(schema.nullable === true ? ["null"] : [])];
    const written = types.map((type): Type => {
      if (type === "object") return this.#object(schema, indent);
      if (type === "array") return this.#array(schema, indent);
      const text = SCALARS.get(type as string);
      return text ? { text } : UNKNOWN;
    });
    return joined(written, "|");
  }

  #array({ prefixItems, items }: Schema, indent: string): Type {
    const fixed = listOf(prefixItems ?? items).map((item) => this.write(item, indent).text);
    return { text: fixed.length > 0 ? `[${fixed.join(", ")}]` : `${wrapped(this.write(items, indent))}[]` };
  }

  #object({ properties, required, additionalProperties: others }: Schema, indent: string): Type {
    const entries = Object.entries(isObject(properties) ? properties : {});
    if (entries.length === 0 || this.#room < 0) return { text: `Record<string, ${this.write(others, indent).text}>` };
    const inner = `${indent}  `;
    const needed = new Set(listOf(required));
    const members = entries.map(([name, property]) => {
      const rest = `${needed.has(name) ? "" : "?"}: ${this.write(property, inner).text}`;
      return member(this.#spend(name), rest, this.#spend(commentOf(property)), inner);
    });
    const open = others === true || isObject(others) ? `${inner}[other: string]: unknown;\n` : "";
    return { text: `{\n${members.join("")}${open}${indent}}` };
  }

  #referred(reference: unknown): unknown {
    if (typeof reference !== "string" || !reference.startsWith("#/")) return undefined;
    return keysOf(reference).reduce(childOf, this.#root as Json);
  }

  #spend(text: string): string {
    this.#room -= text.length;
    return text;
  }
}

function commentOf(schema: unknown): string {
  if (!isObject(schema)) return "";
  const hints = HINTS.filter((hint) => hint in schema).map((hint) => `@${hint} ${JSON.stringify(schema[hint])}`);
  return [typeof schema.description === "string" ? schema.description : "", ...hints].join(" ");
}
