// The process's own parser does the work, so every address reads exactly as it does in Node.
import { coded, INSPECT, tag } from "../shared/define.ts";
import type { URLSearchParams } from "./search-params.ts";

const PARTS = [
  "href",
  "origin",
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
] as const;
type Parts = Record<(typeof PARTS)[number], string>;

/** Deep comparisons see no private field, and would take any two URLs for equal. */
const ADDRESS = Symbol("href");

const queries = () => require<typeof import("./search-params.ts")>("./search-params.ts");
const parse = (input: unknown, base: unknown) =>
  host.native("url.parse", `${input}`, base === undefined ? undefined : `${base}`) as Parts | null;

export class URL {
  #parts: Parts;
  #params: URLSearchParams | undefined;
  /** The query is rewritten when next read, so that many appends take linear time. */
  #paramsChanged = false;
  declare href: string;

  static {
    for (const part of PARTS) {
      Object.defineProperty(URL.prototype, part, {
        enumerable: true,
        configurable: true,
        get(this: URL) {
          return this.#current()[part];
        },
        set(this: URL, value: unknown) {
          if (part === "origin") throw new TypeError("A URL's origin cannot be set.");
          this.#parts = host.native("url.set", this.#current().href, part, `${value}`) as Parts;
          if (part === "href" || part === "search") this.#updateParams();
        },
      });
    }
  }

  constructor(input: unknown, base?: unknown) {
    const parts = parse(input, base);
    if (!parts) throw Object.assign(coded(new TypeError("Invalid URL"), "ERR_INVALID_URL"), { input: `${input}` });
    this.#parts = parts;
    Object.defineProperty(this, ADDRESS, { enumerable: true, get: URL.prototype.toJSON });
  }

  static canParse(input: unknown, base?: unknown): boolean {
    return parse(input, base) !== null;
  }

  static parse(input: unknown, base?: unknown): URL | null {
    return URL.canParse(input, base) ? new URL(input, base) : null;
  }

  get searchParams(): URLSearchParams {
    if (!this.#params) {
      this.#params = new (queries().URLSearchParams)();
      this.#updateParams();
    }
    return this.#params;
  }

  toString(): string {
    return this.#current().href;
  }

  toJSON(): string {
    return this.#current().href;
  }

  [INSPECT](_depth: number, options: object, inspect: (value: unknown, options: object) => string): string {
    const { hash, ...rest } = this.#current();
    return `URL ${inspect({ ...rest, searchParams: this.searchParams, hash }, options)}`;
  }

  #current(): Parts {
    if (this.#paramsChanged)
      this.#parts = host.native("url.set", this.#parts.href, "search", `${this.#params}`) as Parts;
    this.#paramsChanged = false;
    return this.#parts;
  }

  #updateParams(): void {
    if (!this.#params) return;
    queries().follow(this.#params, this.#parts.search, () => {
      this.#paramsChanged = true;
    });
  }
}

tag(URL);
