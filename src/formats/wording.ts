import { distance } from "fastest-levenshtein";
import { cut, printable } from "../values/text.ts";

const MAX_QUOTED_BYTES = 80;
const MAX_LISTED = 12;

/** An untrusted value, short and safe to print. */
export function quote(value: unknown): string {
  return printable(
    typeof value === "string"
      ? JSON.stringify(cut(value, MAX_QUOTED_BYTES))
      : cut(String(JSON.stringify(value)), MAX_QUOTED_BYTES),
  );
}

/** Names a value for "must be …, not ___". */
export function describeValue(value: unknown): string {
  if (typeof value === "string") return `the text ${quote(value)}`;
  if (typeof value === "number") return `the number ${value}`;
  if (Array.isArray(value)) return "an array";
  return typeof value === "object" && value !== null ? "an object" : String(value);
}

export function listOf(values: readonly unknown[]): string {
  const more = values.length > MAX_LISTED ? ` and ${values.length - MAX_LISTED} more` : "";
  return values.slice(0, MAX_LISTED).map(quote).join(", ") + more;
}

const folded = (name: string): string => name.toLowerCase().replace(/[_ -]/g, "");

/** The known name that `name` is most likely a slip for. */
export function nearest(name: string, known: readonly string[]): string | undefined {
  if (name.length > MAX_QUOTED_BYTES) return undefined;
  const typed = folded(name);
  let best: string | undefined;
  let bestDistance = Math.min(typed.length, Math.max(3, typed.length * 0.4));
  for (const candidate of known) {
    const other = folded(candidate);
    // A clipped name, such as "int" for "integer", is as near as one slip.
    const isClipped = typed.length >= 3 && other !== typed && other.startsWith(typed);
    if (!isClipped && Math.abs(other.length - typed.length) >= bestDistance) continue;
    const edits = isClipped ? 1.5 : distance(typed, other);
    if (edits < bestDistance) [best, bestDistance] = [candidate, edits];
  }
  return best;
}

/** The fix for a name that is not among the known ones. */
export function suggest(name: unknown, known: readonly string[]): string {
  const match = typeof name === "string" ? nearest(name, known) : undefined;
  if (match !== undefined) return `Did you mean ${quote(match)}?`;
  return known.length === 0 ? "There are none, so remove it." : `Use one of ${listOf(known)}.`;
}

/** A word of a command that the operator may paste. A plugin may have chosen the text. */
export function shellWord(text: string): string {
  return /^[\w./:@][\w./:@-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
