// What pasting leaves in a YAML or JSON file. YAML takes each for plain text, and fails with a message about something else.
import { CST } from "yaml";

const STRAYS: [RegExp, string][] = [
  [/^[ \t]*(```|~~~)/m, "This line is a Markdown code fence. Remove the fences around the file's text."],
  [
    /(^[ \t]*-?|:)[\u00a0\u2000-\u200b\u202f\u3000]/m,
    "This line has a no-break space, or another space that YAML takes for text. Replace it with a plain space.",
  ],
  [/(^|[ \t])\/\/|^[ \t]*\/\*/m, 'This line has a "//" or "/*" comment. Remove it, or start it with "#".'],
  [/^[“”‘’]/, "This line has curly quotes. Replace them with straight ones."],
];

/** The first one outside quotes, comments and block text. It may be meant, so tell of it only if the file has a fault. */
export function findStray(lexemes: string[]): { offset: number; problem: string } | undefined {
  let offset = 0;
  let isBlock = false;
  let previous = "";
  for (const lexeme of lexemes) {
    if (previous === CST.SCALAR) {
      for (const [pattern, problem] of isBlock ? [] : STRAYS) {
        const at = lexeme.search(pattern);
        if (at >= 0) return { offset: offset + at, problem };
      }
      isBlock = false;
    } else isBlock ||= CST.tokenType(lexeme) === "block-scalar-header";
    // These marks are the lexer's own, and take no room in the text.
    if (lexeme !== CST.SCALAR && lexeme !== CST.DOCUMENT && lexeme !== CST.FLOW_END) offset += lexeme.length;
    previous = lexeme;
  }
  return undefined;
}
