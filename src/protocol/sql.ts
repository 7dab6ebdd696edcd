// SQLite's values that JSON lacks. A blob is a range of the bytes that travel beside the text.

export type WireValue = string | number | null | { integer: string } | { blob: [start: number, end: number] };
export type WireParams = WireValue[] | Record<string, WireValue>;

/** Gathers the blobs of the values that it turns into JSON. */
export class SqlWriter {
  readonly #blobs: Uint8Array[] = [];
  #length = 0;

  get blobBytes(): number {
    return this.#length;
  }

  write(value: string | number | bigint | Uint8Array | null): WireValue {
    if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : { integer: `${value}` };
    if (!(value instanceof Uint8Array)) return value;
    this.#blobs.push(value);
    this.#length += value.length;
    return { blob: [this.#length - value.length, this.#length] };
  }

  /** The blobs, after `head`. */
  bytes(head: Uint8Array = new Uint8Array()): Uint8Array {
    const joined = new Uint8Array(head.length + this.#length);
    let at = 0;
    for (const part of [head, ...this.#blobs]) {
      joined.set(part, at);
      at += part.length;
    }
    return joined;
  }
}

export function readSqlValue(value: WireValue, blobs: Uint8Array): string | number | bigint | Uint8Array | null {
  if (typeof value !== "object" || value === null) return value;
  return "integer" in value ? BigInt(value.integer) : blobs.slice(...value.blob);
}
