import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { cut } from "../../../../src/values/text.ts";
import { Scroller } from "./layout.tsx";

const MOST_BYTES = 128 * 1024;
const MOST_TOKENS = 8_000;
const MOST_INDENTS = 24;
const TOKEN = /"(?:[^"\\]|\\.)*"?|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;

/** Lays the text out without parsing it, so that a cut document shows too and a long number keeps its digits. */
function layOut(text: string): ComponentChildren[] {
  const tokens = cut(text, MOST_BYTES).match(TOKEN) ?? [];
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
  return tokens.length > MOST_TOKENS ? [...pieces, "\n… [cut]"] : pieces;
}

export function JsonText({ label, text }: { label: string; text: string }) {
  const laidOut = useMemo(() => <pre>{layOut(text)}</pre>, [text]);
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
