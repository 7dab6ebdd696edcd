import { INSPECT, tag } from "../shared/define.ts";
import { byName, PAIRS, type Pair, Pairs, pairsOf, withOnly } from "../shared/pairs.ts";

const usv = (value: unknown) => `${value}`.toWellFormed();
const parse = (query: string) => (query ? (host.native("url.parseQuery", query) as Pair<string>[]) : []);

function encode(text: string): string {
  return encodeURIComponent(text).replace(/[!'()~]|%20/g, (found) =>
    found === "%20" ? "+" : `%${found.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

/** Ties the parameters to a URL: it gives them its query, and hears of their changes. */
export let follow: (params: URLSearchParams, query: string, onChange: () => void) => void;

export class URLSearchParams extends Pairs<string> {
  #pairs: Pair<string>[];
  #onChange: (() => void) | undefined;

  static {
    follow = (params, query, onChange) => {
      params.#pairs = parse(query);
      params.#onChange = onChange;
    };
  }

  constructor(init: unknown = "") {
    super();
    this.#pairs =
      typeof init === "object" ? pairsOf(init ?? []).map(([name, value]) => [usv(name), usv(value)]) : parse(usv(init));
  }

  get size(): number {
    return this.#pairs.length;
  }

  append(name: unknown, value: unknown): void {
    this.#pairs.push([usv(name), usv(value)]);
    this.#onChange?.();
  }

  set(name: unknown, value: unknown): void {
    this.#pairs = withOnly(this.#pairs, [usv(name), usv(value)]);
    this.#onChange?.();
  }

  delete(name: unknown, value?: unknown): void {
    const matches = matcher(name, value);
    this.#pairs = this.#pairs.filter((pair) => !matches(pair));
    this.#onChange?.();
  }

  sort(): void {
    this.#pairs.sort(byName);
    this.#onChange?.();
  }

  get(name: unknown): string | null {
    return this.#pairs.find(matcher(name))?.[1] ?? null;
  }

  getAll(name: unknown): string[] {
    return this.#pairs.filter(matcher(name)).map(([, value]) => value);
  }

  has(name: unknown, value?: unknown): boolean {
    return this.#pairs.some(matcher(name, value));
  }

  *[PAIRS](): IterableIterator<Pair<string>> {
    for (let index = 0; index < this.#pairs.length; index++) yield [...(this.#pairs[index] as Pair<string>)];
  }

  override toString(): string {
    return this.#pairs.map(([name, value]) => `${encode(name)}=${encode(value)}`).join("&");
  }

  [INSPECT](_depth: number, options: object, inspect: (value: unknown, options: object) => string): string {
    const pairs = this.#pairs.map((pair) => pair.map((text) => inspect(text, options)).join(" => "));
    return pairs.length > 0 ? `URLSearchParams { ${pairs.join(", ")} }` : "URLSearchParams {}";
  }
}

function matcher(name: unknown, value?: unknown): (pair: Pair<string>) => boolean {
  const wanted = usv(name);
  return (pair) => pair[0] === wanted && (value === undefined || pair[1] === usv(value));
}

tag(URLSearchParams);
