import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { Scroller } from "./layout.tsx";

const MOST_CHARACTERS = 128 * 1024;
const MOST_TOKENS = 8_000;
const MOST_INDENTS = 24;
const TOKEN = /"(?:[^"\\]|\\.)*"?|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;

/** Lays the text out without parsing it, so that a cut document shows too and a long number keeps its digits. */
function layOut(text: string, isStart: boolean): ComponentChildren[] {
  const tokens: string[] = text.slice(0, MOST_CHARACTERS).match(TOKEN) ?? [];
  const isCut = isStart || text.length > MOST_CHARACTERS;
  // The start of a number would pass for another number.
  if (isCut && /^[-\d]/.test(tokens.at(-1) ?? "")) tokens.pop();
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(Math.max(depth, 0), MOST_INDENTS))}`;
  const pieces = tokens.slice(0, MOST_TOKENS).map((token, at) => {
    if (token === "{" || token === "[") {
      depth++;
      return token + newLine();
    }
    if (token === "}" || token === "]") {
      depth--;
      return newLine() + token;
    }
    if (token === ",") return token + newLine();
    if (token === ":") return ": ";
    const look = tokens[at + 1] === ":" ? "key" : token.startsWith('"') ? "string" : "literal";
    return (
      <span key={at} class={look}>
        {token}
      </span>
    );
  });
  return isCut || tokens.length > MOST_TOKENS ? [...pieces, "\n… [cut]"] : pieces;
}

/** `isCut`: the text is only the start of a document. */
export function JsonText({ label, text, isCut = false }: { label: string; text: string; isCut?: boolean }) {
  const laidOut = useMemo(() => <pre>{layOut(text, isCut)}</pre>, [text, isCut]);
  return (
    <Scroller label={label} look="code">
      {laidOut}
    </Scroller>
  );
}

/** Under a heading, and only if it holds anything. */
export function JsonPart({ title, of }: { title: string; of: object }) {
  const text = useMemo(() => JSON.stringify(of), [of]);
  if (text === "{}") return null;
  return (
    <div>
      <h3>{title}</h3>
      <JsonText label={title} text={text} />
    </div>
  );
}
