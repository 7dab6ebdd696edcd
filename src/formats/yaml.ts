import type { Scalar, YAMLMap, YAMLSeq } from "yaml";
import { Composer, CST, isAlias, isMap, isScalar, isSeq, Lexer, LineCounter, type ParsedNode, Parser } from "yaml";
import type { Limits } from "../limits.ts";
import { isObject, type Json } from "../values/json.ts";
import { quote } from "./wording.ts";

/** Where a value stands in its file. A member of a map stands on its key's line. */
export interface Place {
  line: number;
  children?: Map<string, Place>;
  source?: string;
}

/** A value, with its size and depth as they are once aliases are written out. */
interface Read {
  value: Json;
  place: Place;
  size: number;
  depth: number;
}

type Report = (line: number, problem: string) => void;

const nothing = (line: number): Read => ({ value: null, place: { line }, size: 1, depth: 0 });
const tooDeep = (limits: Limits): string =>
  `The file is nested more than ${limits.valueDepth} levels deep (limits.valueDepth). Flatten it.`;

const SYNTAX_FIXES: Record<string, string> = {
  BLOCK_AS_IMPLICIT_KEY: 'Check the indentation, and put text that holds ": " in quotes.',
  TAB_AS_INDENT: "Indent with spaces.",
  TAG_RESOLVE_FAILED: 'Remove the tag, or put text that starts with "!" in quotes.',
  NON_STRING_KEY: "Use plain text as the key.",
};

/**
 * Reads YAML 1.2, and so JSON too, into plain JSON data. After any report the value means nothing. `suspect` is told of
 * a line that may be the cause of other faults.
 */
export function readYaml(text: string, limits: Limits, maxTokens: number, report: Report, suspect: Report): Read {
  if (text.includes("\0")) {
    report(1, "The file is not UTF-8 text; it may be UTF-16. Save it as UTF-8.");
    return nothing(1);
  }
  const source = text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  // Parsing takes a time that goes with the tokens, and counting them takes a tenth of that.
  const lexemes: string[] = [];
  for (const lexeme of new Lexer().lex(source)) if (lexemes.push(lexeme) > maxTokens) break;
  const lines = new LineCounter();
  const lineAt = (offset: number): number => lines.linePos(offset).line;
  const parser = new Parser(lines.addNewLine);
  const tokens: CST.Token[] = [];
  lines.addNewLine(0);
  // Fed by hand, so that deep nesting stops here and never reaches the composer's recursion.
  const isTooLong = lexemes.length > maxTokens;
  // The start of a file that is too long may show a plainer fault.
  for (const lexeme of isTooLong ? lexemes.slice(0, 8 * limits.valueDepth) : lexemes) {
    tokens.push(...parser.next(lexeme));
    if (parser.stack.length > limits.valueDepth + 2) {
      report(lineAt(parser.offset), tooDeep(limits));
      return nothing(1);
    }
    if (tokens.at(-1)?.type === "error") break;
  }
  if (isTooLong) {
    const problem = `The file has more than ${maxTokens.toLocaleString("en-US")} words, marks and line breaks`;
    report(1, `${problem}. Move its data into a file of its own, or raise limits.documentBytes.`);
    return nothing(1);
  }
  tokens.push(...parser.end());
  const stray = findStray(lexemes);
  const strayLine = source.slice(0, stray?.offset ?? 0).split("\n").length;
  if (stray) suspect(strayLine, stray.problem);

  const [document, second] = newComposer().compose(tokens, true, source.length);
  if (!document) return nothing(1);
  // Later syntax errors mostly follow from the first.
  const error = document.errors[0] ?? document.warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
  if (error) {
    const fix = SYNTAX_FIXES[error.code] ?? "Check the indentation, quotes and brackets here.";
    const line = lineAt(error.pos[0]);
    if (stray && Math.abs(strayLine - line) <= 1) report(strayLine, stray.problem);
    else report(line, `${error.message}. ${fix}`);
    return nothing(1);
  }
  if (second && second.contents?.range[0] !== second.contents?.range[1]) {
    report(lineAt(second.range[0]), 'A second document starts here. Remove the "---".');
  }
  return new Converter(limits, lineAt, report).read(document.contents, 1);
}

function newComposer(): Composer {
  // The library's own checks of keys and aliases take quadratic time, so `Converter` makes them.
  const composer = new Composer({ schema: "core", stringKeys: true, uniqueKeys: false, resolveKnownTags: false });
  // It has no option for this, and making an `Error` for each of a million faults takes seconds.
  const hooks = composer as unknown as { onError(at: unknown, code: string, message: string, warns?: boolean): void };
  const { onError } = hooks;
  const seen = new Set<string>();
  hooks.onError = (at, code, message, warns) => {
    const kind = warns ? `${code}?` : code;
    if (!seen.has(kind)) onError(at, code, message, warns);
    seen.add(kind);
  };
  return composer;
}

class Converter {
  readonly #anchors = new Map<string, Read>();
  readonly #limits: Limits;
  readonly #lineAt: (offset: number) => number;
  readonly #report: Report;
  #aliasedSize = 0;

  constructor(limits: Limits, lineAt: (offset: number) => number, report: Report) {
    this.#limits = limits;
    this.#lineAt = lineAt;
    this.#report = report;
  }

  read(node: ParsedNode | null, outerLine: number): Read {
    if (!node) return nothing(outerLine);
    const line = this.#lineAt(node.range[0]);
    if (isAlias(node)) return this.#alias(node.source, line);
    const read = isMap(node) ? this.#map(node, line) : isSeq(node) ? this.#list(node, line) : this.#scalar(node, line);
    if (read.depth > this.#limits.valueDepth) return this.#refuse(line, tooDeep(this.#limits));
    if (node.anchor) this.#anchors.set(node.anchor, read);
    return read;
  }

  #alias(name: string, line: number): Read {
    const read = this.#anchors.get(name);
    if (!read) {
      return this.#refuse(line, `${quote(`*${name}`)} reads as an alias, with no anchor before it. Put it in quotes.`);
    }
    const before = this.#aliasedSize;
    this.#aliasedSize += read.size;
    if (before > this.#limits.documentBytes) return nothing(line);
    if (this.#aliasedSize > this.#limits.documentBytes) {
      return this.#refuse(line, "The aliases expand past the size limit (limits.documentBytes). Use fewer of them.");
    }
    return { ...read, place: { ...read.place, line } };
  }

  #scalar({ value, source }: Scalar.Parsed, line: number): Read {
    const size = source.length + 2;
    if (typeof value !== "number") return { value: value as Json, place: { line }, size, depth: 0 };
    if (!Number.isFinite(value) || (/^([-+]?\d+|0[xo]\w+)$/.test(source) && !Number.isSafeInteger(value))) {
      return this.#refuse(
        line,
        `JSON cannot hold the number ${quote(source)} exactly. Put it in quotes if it is text.`,
      );
    }
    return { value, place: { line, source }, size, depth: 0 };
  }

  #list(node: YAMLSeq.Parsed, line: number): Read {
    const items = node.items.map((item) => this.read(item, line));
    const values = items.map(({ value }) => value);
    return collection(values, new Map(items.map((item, index) => [String(index), item])), line);
  }

  #map(node: YAMLMap.Parsed, line: number): Read {
    const members = new Map<string, Read>();
    const merged: Read[] = [];
    for (const pair of node.items) {
      const key = isScalar(pair.key) ? String(pair.key.value) : "";
      const keyLine = pair.key ? this.#lineAt(pair.key.range[0]) : line;
      if (key === "<<" && isScalar(pair.key) && pair.key.type === "PLAIN") {
        for (const item of isSeq(pair.value) ? pair.value.items : [pair.value]) merged.push(this.read(item, keyLine));
        continue;
      }
      if (members.has(key)) this.#report(keyLine, `The key ${quote(key)} is given twice. Keep one.`);
      const read = this.read(pair.value, keyLine);
      members.set(key, { ...read, place: { ...read.place, line: keyLine }, size: read.size + key.length });
    }
    const own = collection(null, members, line);
    for (const { value, place, size, depth } of merged) {
      if (!isObject(value)) return this.#refuse(place.line, '"<<" merges only maps. Give it the alias of one.');
      [own.size, own.depth] = [own.size + size, Math.max(own.depth, depth)];
      for (const [key, item] of Object.entries(value)) {
        if (!members.has(key)) members.set(key, { ...nothing(place.line), value: item });
      }
    }
    // `fromEntries` makes own properties, so "__proto__" stays a key like any other.
    return { ...own, value: Object.fromEntries([...members].map(([key, { value }]) => [key, value])) };
  }

  #refuse(line: number, problem: string): Read {
    this.#report(line, problem);
    return nothing(line);
  }
}

function collection(value: Json, members: Map<string, Read>, line: number): Read {
  const children = new Map<string, Place>();
  let [size, depth] = [2, 1];
  for (const [key, member] of members) {
    children.set(key, member.place);
    size += member.size;
    depth = Math.max(depth, member.depth + 1);
  }
  return { value, place: { line, children }, size, depth };
}

// What pasting leaves in a YAML or JSON file. YAML takes each for plain text, and fails with a message about something else.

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
function findStray(lexemes: string[]): { offset: number; problem: string } | undefined {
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
