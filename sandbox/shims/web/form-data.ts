import { tag } from "../shared/define.ts";
import { PAIRS, type Pair, Pairs, withOnly } from "../shared/pairs.ts";
import { Blob, File } from "./blob.ts";

type Value = string | File;

function entry(name: unknown, value: unknown, filename?: string): Pair<Value> {
  const key = `${name}`.toWellFormed();
  if (!(value instanceof Blob)) {
    if (filename !== undefined) throw new TypeError("Only a Blob can be given a file name.");
    return [key, `${value}`.toWellFormed()];
  }
  return [key, value instanceof File && filename === undefined ? value : new File([value], filename ?? "blob", value)];
}

export class FormData extends Pairs<Value> {
  #pairs: Pair<Value>[] = [];

  append(name: unknown, value: unknown, filename?: string): void {
    this.#pairs.push(entry(name, value, filename));
  }

  set(name: unknown, value: unknown, filename?: string): void {
    this.#pairs = withOnly(this.#pairs, entry(name, value, filename));
  }

  delete(name: unknown): void {
    this.#pairs = this.#pairs.filter(([key]) => key !== `${name}`);
  }

  get(name: unknown): Value | null {
    return this.#pairs.find(([key]) => key === `${name}`)?.[1] ?? null;
  }

  getAll(name: unknown): Value[] {
    return this.#pairs.filter(([key]) => key === `${name}`).map(([, value]) => value);
  }

  has(name: unknown): boolean {
    return this.get(name) !== null;
  }

  *[PAIRS](): IterableIterator<Pair<Value>> {
    for (let index = 0; index < this.#pairs.length; index++) yield [...(this.#pairs[index] as Pair<Value>)];
  }
}

tag(FormData);
