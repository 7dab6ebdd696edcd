// What natives are made of. Plugin code chooses every argument, so each is checked before Node sees it.

// Loaded on first use, since most plugin processes never need them.
export const nodeCrypto = () => process.getBuiltinModule("node:crypto");
export const nodeZlib = () => process.getBuiltinModule("node:zlib");

/** One operation. Its name in the table is all that a plugin can choose about it. */
export type Native = (...args: unknown[]) => unknown;
export type Natives = Record<string, Native>;

function refuse(expected: string, value: unknown): never {
  const error = new TypeError(`Expected ${expected}, but got ${value === null ? "null" : typeof value}.`);
  throw Object.assign(error, { code: "ERR_INVALID_ARG_TYPE" });
}

export function text(value: unknown): string {
  return typeof value === "string" ? value : refuse("a string", value);
}

export function count(value: unknown): number {
  return Number.isSafeInteger(value) && (value as number) >= 0 ? (value as number) : refuse("a whole number", value);
}

export function bytes(value: unknown): Buffer {
  // Shared memory could change while Node reads it.
  if (!(value instanceof Uint8Array && value.buffer instanceof ArrayBuffer)) refuse("bytes", value);
  return Buffer.from(value.buffer, value.byteOffset, value.byteLength);
}

/** Only the named fields of an options object, so that no other option of Node's can be reached. */
export function fields<Options = Record<string, unknown>>(value: unknown, names: readonly string[]): Options {
  if (value !== undefined && typeof value !== "object") refuse("an object", value);
  const entries = Object.entries(value ?? {}).filter(([name, field]) => names.includes(name) && field !== undefined);
  return Object.fromEntries(entries) as Options;
}

export function oneOf<const Name extends string>(value: unknown, names: readonly Name[]): Name {
  return names.includes(value as Name) ? (value as Name) : refuse(`one of ${names.join(", ")}`, value);
}

/** A result's bytes in memory of their own. Node pools small Buffers, and other scopes' bytes lie in the pool. */
export function unpooled(buffer: Uint8Array): Uint8Array {
  return buffer.byteLength === buffer.buffer.byteLength ? new Uint8Array(buffer.buffer) : new Uint8Array(buffer);
}

/** Objects that stay in the process between two natives. The isolate knows them only by number. */
export class Handles<Held> {
  readonly #open = new Map<unknown, Held>();
  #last = 0;

  add(held: Held): number {
    this.#open.set(++this.#last, held);
    return this.#last;
  }

  get(handle: unknown): Held {
    const held = this.#open.get(handle);
    if (held) return held;
    throw Object.assign(new Error("This object is finished, and cannot be used again."), { code: "ERR_INVALID_STATE" });
  }

  take(handle: unknown): Held {
    const held = this.get(handle);
    this.#open.delete(handle);
    return held;
  }
}
