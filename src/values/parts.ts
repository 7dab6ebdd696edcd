// What a JSON text will cost to parse, found without building it. Its length says little: `{}` takes V8 a hundred
// times as long as two letters of a string do, and thirty times the memory.

/** In parts. They follow V8's times, which `bench/stalls.mjs` measures. */
const COST = { scalar: 1, fraction: 1, string: 2, container: 4, key: 1 };
/** V8 enters a short string in a table, unless it is there already. */
const SHORT_STRING = { length: 10, cost: 8 };
/** Each key of an object whose list of keys is new: V8 makes a class for it, or a dictionary. */
const NEW_KEY_COST = 30;
/** V8 shares no class between objects with more keys than this, or with a number for a key, or past so many classes. */
const SHARED = { keys: 127, layouts: 1_000 };
/** V8 hashes very long keys by their length alone, so past this length each character is a part. */
const LONG_KEY_LENGTH = 1_024;

const SLICE_CHARACTERS = 128 * 1024;
const [QUOTE, BACKSLASH, COLON, COMMA, SPACE, ZERO, NINE] = [0x22, 0x5c, 0x3a, 0x2c, 0x20, 0x30, 0x39];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];

// Secret, so that nobody can choose new keys that pass for known ones.
const SEED = Math.floor(Math.random() * 2 ** 30);

function mix(hash: number, value: number): number {
  const product = Math.imul(hash ^ value, 0x5bd1e995);
  return product ^ (product >>> 15);
}

/** Counts the parts of a JSON text, a slice at a time. What is not JSON gets a count too. */
export class PartCounter {
  parts = 0;
  readonly #text: string;
  readonly #strings = new Set<number>();
  readonly #layouts = new Set<number>();
  readonly #objects: { layout: number; keys: number; isShared: boolean }[] = [];
  #at = 0;
  /** Where the latest string begins and ends. While it is being read, it ends at -1. */
  #start = 0;
  #end = 0;

  constructor(text: string) {
    this.#text = text;
  }

  /** Counts one more slice, and says whether any text is left. */
  advance(): boolean {
    const text = this.#text;
    const stop = Math.min(text.length, this.#at + SLICE_CHARACTERS);
    let at = this.#at;
    while (at < stop) {
      if (this.#end >= 0) {
        this.#read(text.charCodeAt(at), at++);
        continue;
      }
      for (let code = 0; at < stop && code !== QUOTE; at += code === BACKSLASH ? 2 : 1) {
        code = text.charCodeAt(at);
        if (code === QUOTE) this.#endString(at);
      }
    }
    this.#at = at;
    return at < text.length;
  }

  #read(code: number, at: number): void {
    if (code === QUOTE) {
      this.#start = at + 1;
      this.#end = -1;
    } else if (code === OPEN_ARRAY) this.parts += COST.container;
    else if (code === OPEN_OBJECT) {
      this.parts += COST.container;
      this.#objects.push({ layout: SEED, keys: 0, isShared: true });
    } else if (code === CLOSE_OBJECT) this.#endObject();
    else if (code === COLON) this.#addKey();
    else if (code > SPACE && code !== COMMA && code !== CLOSE_ARRAY) {
      const before = at === 0 ? SPACE : this.#text.charCodeAt(at - 1);
      if (before <= SPACE || before === COMMA || before === COLON || before === OPEN_ARRAY) this.parts += COST.scalar;
      else if (before >= ZERO && before <= NINE && (code < ZERO || code > NINE)) this.parts += COST.fraction;
    }
  }

  #endString(at: number): void {
    this.#end = at;
    if (this.#text.charCodeAt(at + 1) === COLON) return;
    const known = this.#strings.size;
    if (at - this.#start <= SHORT_STRING.length) this.#strings.add(this.#hash(SEED) >> 1);
    this.parts += this.#strings.size > known ? SHORT_STRING.cost : COST.string;
  }

  #addKey(): void {
    const object = this.#objects.at(-1);
    const length = this.#end - this.#start;
    this.parts += length > LONG_KEY_LENGTH ? length : COST.key;
    if (!object || length > LONG_KEY_LENGTH) return;
    const first = this.#text.charCodeAt(this.#start);
    object.layout = mix(this.#hash(object.layout), length);
    // An escape may spell a digit.
    if (++object.keys > SHARED.keys || (first >= ZERO && first <= NINE) || first === BACKSLASH) object.isShared = false;
    // So that a run of colons does not hash one key again and again.
    this.#start = this.#end;
  }

  #endObject(): void {
    const object = this.#objects.pop();
    if (!object || (object.isShared && this.#layouts.has(object.layout))) return;
    this.parts += object.keys * (NEW_KEY_COST - COST.key);
    if (object.isShared && this.#layouts.size < SHARED.layouts) this.#layouts.add(object.layout);
  }

  #hash(seed: number): number {
    let hash = seed;
    for (let at = this.#start; at < this.#end; at++) hash = mix(hash, this.#text.charCodeAt(at));
    return hash;
  }
}

/** Whether a value's JSON would surely have more parts than `most`. It stops looking once that is known. */
export function hasMorePartsThan(value: unknown, most: number, maxDepth: number): boolean {
  return partsLeft(value, most, maxDepth) < 0;
}

/** NaN, which ends every loop, for what is nested too deeply. That is another check's to report. */
function partsLeft(value: unknown, room: number, depthLeft: number): number {
  if (typeof value === "string") return room - COST.string;
  if (typeof value !== "object" || value === null || "toJSON" in value) return room - COST.scalar;
  if (depthLeft === 0) return Number.NaN;
  const isList = Array.isArray(value);
  // Bytes, for one, are refused anyway, and are slow to list.
  if (!isList && Object.getPrototypeOf(value) !== Object.prototype) return room;
  let left = room - COST.container;
  if (isList) {
    for (let at = 0; at < value.length && left >= 0; at++) left = partsLeft(value[at], left, depthLeft - 1);
    return left;
  }
  // With `for…in`, no list of values is made for each of very many rows.
  for (const key in value) {
    const item = (value as Record<string, unknown>)[key];
    if (item !== undefined) left = partsLeft(item, left - COST.key, depthLeft - 1);
    if (!(left >= 0)) break;
  }
  return left;
}

/** Counts in one go, and stops soon after `most`. */
export function countParts(text: string, most = Number.POSITIVE_INFINITY): number {
  const counter = new PartCounter(text);
  while (counter.advance() && counter.parts <= most);
  return counter.parts;
}
