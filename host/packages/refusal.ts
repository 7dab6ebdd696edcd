import { GloveboxError } from "../../src/errors.ts";
import { type Limits, limitExceeded } from "../../src/limits.ts";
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
