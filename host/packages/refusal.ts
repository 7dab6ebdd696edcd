import { GloveboxError } from "../../src/errors.ts";
import { DEFAULT_LIMITS, type Limits, limitExceeded } from "../../src/limits.ts";
import { countParts } from "../../src/values/parts.ts";
import { cut, printable } from "../../src/values/text.ts";

/** An untrusted name, short and safe enough for a message. */
export function quoted(name: string): string {
  return `"${printable(cut(name, 200)).replaceAll("\n", "\\n")}"`;
}

export function invalidPackage(message: string): GloveboxError {
  return new GloveboxError("INVALID_PACKAGE", message);
}

export function oversized(what: string, limits: Limits, name: keyof Limits): GloveboxError {
  return invalidPackage(limitExceeded(what, limits, name).message);
}

/** The text of a package's JSON file, unless parsing it could run the application out of memory. */
export function boundedJson(bytes: Uint8Array, name: string): string {
  const text = new TextDecoder().decode(bytes);
  const most = DEFAULT_LIMITS.valueParts;
  if (countParts(text, most) <= most) return text;
  throw invalidPackage(`${name} has more than ${most.toLocaleString("en-US")} parts. Move its data into an asset.`);
}
