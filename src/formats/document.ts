import { type ErrorCode, GloveboxError } from "../errors.ts";
import { formatBytes, type Limits } from "../limits.ts";
import { formatPath, type Json } from "../values/json.ts";
import { cut, printable, utf8Length } from "../values/text.ts";
import { type Place, readYaml } from "./yaml.ts";

/** Keys and indexes from a document's root, spelt as in the file. */
export type Path = readonly PropertyKey[];

export const MAX_PROBLEMS = 50;
const MAX_PROBLEM_BYTES = 1000;

/** The line of each part of a file, and the problems found in it so far. */
export class Source {
  readonly #file: string;
  readonly #code: ErrorCode;
  readonly #problems: { line: number; text: string }[] = [];
  /** Shown only beside a problem, which it may explain. */
  protected readonly suspects: { line: number; text: string }[] = [];
  readonly #readRoot: () => Place;
  #root: Place | undefined;

  /** `readRoot` runs only once a line is needed. */
  constructor(file: string, code: ErrorCode, readRoot: () => Place) {
    this.#file = file;
    this.#code = code;
    this.#readRoot = readRoot;
  }

  get root(): Place {
    this.#root ??= this.#readRoot();
    return this.#root;
  }

  /** `file:line` of a path, or of the nearest thing around it that the file has. */
  locate(path: Path): string {
    return `${this.#file}:${this.#find(path).line}`;
  }

  /** A number as it was typed: `1.0`, where the value is 1. */
  sourceOf(path: Path): string | undefined {
    return this.#find(path).source;
  }

  /** Notes a problem. `problem` goes on from the path: "is missing. Add it." */
  report(path: Path, problem: string): void {
    if (this.isFull) return;
    this.add(this.#find(path).line, `${cut(formatPath("", path), 200) || "The file"} ${problem}`);
  }

  /** Notes a problem whose sentence stands alone. */
  reportAt(path: Path, sentence: string): void {
    if (!this.isFull) this.add(this.#find(path).line, sentence);
  }

  /** True once no more problems are kept, so that a check can spare the work of wording them. */
  get isFull(): boolean {
    return this.#problems.length > MAX_PROBLEMS;
  }

  /** Throws every problem noted, one to a line, in the file's order. Does nothing if there is none. */
  throwProblems(): void {
    if (this.#problems.length === 0) return;
    const more = this.isFull ? [`${this.#file}: There are more problems; fix these first.`] : [];
    const problems = [...this.suspects, ...this.#problems.splice(0)].slice(0, MAX_PROBLEMS);
    const lines = problems.sort((a, b) => a.line - b.line).map(({ line, text }) => `${this.#file}:${line}: ${text}`);
    throw new GloveboxError(this.#code, printable([...new Set(lines), ...more].join("\n")));
  }

  protected add(line: number, text: string): void {
    if (!this.isFull) this.#problems.push({ line, text: cut(text, MAX_PROBLEM_BYTES).replaceAll("\n", " ") });
  }

  #find(path: Path): Place {
    let place = this.root;
    for (const key of path) {
      const child = place.children?.get(String(key));
      if (!child) break;
      place = child;
    }
    return place;
  }
}

/** A YAML or JSON file that has been read. */
export class Document extends Source {
  readonly value: Json;
  /** What filled-in defaults may still add to the file, since nested ones multiply as aliases do. */
  readonly allowance: { bytes: number };
  readonly #place: Place;

  /** Throws `code` if the text cannot be read at all. */
  constructor(text: string, file: string, code: ErrorCode, limits: Limits) {
    super(file, code, () => this.#place);
    this.allowance = { bytes: limits.documentBytes };
    if (utf8Length(text) > limits.documentBytes) {
      const limit = formatBytes(limits.documentBytes);
      this.add(1, `The file is larger than ${limit} (limits.documentBytes). Move its data into a file of its own.`);
      this.throwProblems();
    }
    // A contract may list ten thousand steps. A manifest is far shorter, and is untrusted.
    const maxTokens = Math.ceil(limits.documentBytes / (code === "INVALID_MANIFEST" ? 8 : 2));
    const { value, place } = readYaml(
      text,
      limits,
      maxTokens,
      (line, problem) => this.add(line, problem),
      (line, text) => this.suspects.push({ line, text }),
    );
    this.throwProblems();
    this.value = value;
    this.#place = place;
  }
}
