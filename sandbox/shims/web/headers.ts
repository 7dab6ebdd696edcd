import { INSPECT, tag } from "../shared/define.ts";
import { byName, PAIRS, type Pair, Pairs, pairsOf } from "../shared/pairs.ts";

function nameOf(name: unknown): string {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(`${name}`)) throw new TypeError(`"${name}" is an invalid header name.`);
  return `${name}`.toLowerCase();
}

function checkedValue(value: unknown): string {
  const text = `${value}`.replace(/^[\t\n\r ]+|(?<![\t\n\r ])[\t\n\r ]+$/g, "");
  if (/[\0\n\r\u0100-\uffff]/.test(text)) throw new TypeError(`"${text}" is an invalid header value.`);
  return text;
}

export class Headers extends Pairs<string> {
  readonly #values = new Map<string, string[]>();

  constructor(init: unknown = []) {
    super();
    if (typeof init !== "object" || init === null) throw new TypeError("Headers take a record or a list of pairs.");
    for (const [name, value] of pairsOf(init)) this.append(name, value);
  }

  append(name: unknown, value: unknown): void {
    const known = this.#values.get(nameOf(name));
    if (known) known.push(checkedValue(value));
    else this.#values.set(nameOf(name), [checkedValue(value)]);
  }

  set(name: unknown, value: unknown): void {
    this.#values.set(nameOf(name), [checkedValue(value)]);
  }

  delete(name: unknown): void {
    this.#values.delete(nameOf(name));
  }

  get(name: unknown): string | null {
    const key = nameOf(name);
    return this.#values.get(key)?.join(key === "cookie" ? "; " : ", ") ?? null;
  }

  has(name: unknown): boolean {
    return this.#values.has(nameOf(name));
  }

  getSetCookie(): string[] {
    return [...(this.#values.get("set-cookie") ?? [])];
  }

  *[PAIRS](): IterableIterator<Pair<string>> {
    for (const [name, values] of [...this.#values].sort(byName)) {
      if (name === "set-cookie") for (const value of values) yield [name, value];
      else if (this.#values.has(name)) yield [name, this.get(name) as string];
    }
  }

  [INSPECT](_depth: number, options: object, inspect: (value: unknown, options: object) => string): string {
    return `Headers ${inspect(Object.fromEntries([...this.#values.keys()].map((name) => [name, this.get(name)])), options)}`;
  }
}

tag(Headers);
