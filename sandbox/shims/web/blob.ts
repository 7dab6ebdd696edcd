import { type Bytes, concat, isBinary, streamOf, viewOf } from "../shared/bytes.ts";
import { cloners } from "../shared/cloning.ts";
import { INSPECT, tag } from "../shared/define.ts";
import { TextDecoder, TextEncoder } from "./text.ts";

/** A blob's own bytes, not a copy. */
export let contentOf: (blob: Blob) => Bytes;

export class Blob {
  readonly #bytes: Bytes;
  readonly #type: string;

  static {
    contentOf = (blob) => blob.#bytes;
  }

  constructor(parts: Iterable<unknown> = [], options?: { type?: string }) {
    if (typeof parts !== "object") throw new TypeError("A Blob takes a list of parts.");
    this.#bytes = concat(
      Array.from(parts, (part) => {
        if (part instanceof Blob) return part.#bytes;
        return isBinary(part) ? viewOf(part) : new TextEncoder().encode(`${part}`);
      }),
    );
    const type = `${options?.type ?? ""}`;
    this.#type = /^[ -~]*$/.test(type) ? type.toLowerCase() : "";
  }

  get size(): number {
    return this.#bytes.length;
  }

  get type(): string {
    return this.#type;
  }

  slice(start?: number, end?: number, type?: string): Blob {
    return new Blob([this.#bytes.subarray(start, end)], { type });
  }

  async bytes(): Promise<Bytes> {
    return this.#bytes.slice();
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return this.#bytes.slice().buffer;
  }

  async text(): Promise<string> {
    return new TextDecoder().decode(this.#bytes);
  }

  stream(): ReadableStream<Bytes> {
    return streamOf(this.#bytes);
  }

  [INSPECT](_depth: number, options: object, inspect: (value: unknown, options: object) => string): string {
    return `${this.constructor.name} ${inspect({ size: this.size, type: this.type, ...(this as object) }, options)}`;
  }
}

export class File extends Blob {
  readonly name: string;
  readonly lastModified: number;

  constructor(parts: Iterable<unknown>, name: unknown, options?: { type?: string; lastModified?: number }) {
    super(parts, options);
    this.name = `${name}`.toWellFormed();
    this.lastModified = Number(options?.lastModified ?? Date.now());
  }
}

tag(Blob, File);
cloners.push((value) => {
  if (value instanceof File) return new File([value], value.name, value);
  return value instanceof Blob ? new Blob([value], value) : undefined;
});
