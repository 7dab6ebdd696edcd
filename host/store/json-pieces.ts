// `JSON.parse` and `JSON.stringify` for large values, a piece at a time. Each gives exactly what the built-in one does.
import { KiB } from "../../src/limits.ts";
import type { Steps } from "./turns.ts";

const PIECE_CHARACTERS = 64 * KiB;
const CHARACTERS_A_VALUE = 16;
const LONGEST_ESCAPE = 6;
const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');

type Table = Record<string, unknown>;

/** A small value is one piece. The value must have passed `findJsonFault`, and stay as it is meanwhile. */
export function* piecesOf(value: unknown): Generator<string> {
  if (roomAfter(value, PIECE_CHARACTERS) >= 0) yield JSON.stringify(value);
  else if (typeof value === "string") yield* piecesOfText(value);
  else yield* piecesOfMembers(value as Table);
}

/** It stops once the text is longer than `most`. */
export function* stringifyInSteps(value: unknown, most = Number.POSITIVE_INFINITY): Steps<string> {
  let text = "";
  for (const piece of piecesOf(value)) {
    if (text) yield;
    text += piece;
    if (text.length > most) break;
  }
  return text;
}

/** A value with the same JSON, for `stringifyInSteps`, whose owner may change the given one between two steps. */
export function steadyCopy(value: unknown): unknown {
  return roomAfter(value, PIECE_CHARACTERS) >= 0 ? value : copyOf(value, "");
}

function copyOf(value: unknown, key: string | number): unknown {
  if (typeof value !== "object" || value === null) return value;
  const { toJSON } = value as Table;
  const plain = typeof toJSON === "function" ? toJSON.call(value, String(key)) : value;
  if (typeof plain !== "object" || plain === null) return plain;
  if (Array.isArray(plain)) return plain.map(copyOf);
  const copy: Table = { ...plain };
  for (const name in copy) if (typeof copy[name] === "object") copy[name] = copyOf(copy[name], name);
  return copy;
}

/** Roughly, and it stops looking once there is none. */
function roomAfter(value: unknown, room: number): number {
  let left = room - CHARACTERS_A_VALUE;
  if (typeof value === "string") return left - value.length;
  if (typeof value !== "object" || value === null || typeof (value as Table).toJSON === "function") return left;
  const items = Array.isArray(value) ? value : Object.values(value);
  for (let at = 0; at < items.length && left >= 0; at++) left = roomAfter(items[at], left);
  return left;
}

function* piecesOfText(text: string): Generator<string> {
  yield '"';
  for (let at = 0, end = 0; at < text.length; at = end) {
    end = at + PIECE_CHARACTERS;
    // Half a surrogate pair would be escaped.
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    yield JSON.stringify(text.slice(at, end)).slice(1, -1);
  }
  yield '"';
}

function* piecesOfMembers(value: Table): Generator<string> {
  const keys = Array.isArray(value) ? undefined : Object.keys(value);
  const items = keys?.map((key) => value[key]) ?? (value as unknown as unknown[]);
  let comma = "";
  yield keys ? "{" : "[";
  for (let at = 0, end = 0; at < items.length; at = end) {
    for (let room = PIECE_CHARACTERS; end < items.length; end++) {
      room = roomAfter(items[end], room);
      if (room < 0) break;
    }
    if (end === at) {
      yield keys ? `${comma}${JSON.stringify(keys[at])}:` : comma;
      yield* piecesOf(items[end++]);
    } else {
      const some = keys
        ? Object.fromEntries(keys.slice(at, end).map((key) => [key, value[key]]))
        : items.slice(at, end);
      const text = JSON.stringify(some).slice(1, -1);
      if (!text) continue;
      yield comma + text;
    }
    comma = ",";
  }
  yield keys ? "}" : "]";
}

/** A list or an object whose end has not been reached. */
interface Open {
  at: number;
  /** Where the members begin that are not yet parsed, and where the last of them does. */
  from: number;
  last: number;
  /** Set once it has proved too long to parse whole. */
  built?: unknown[] | Table;
  /** Its last member was built in pieces, and ends at `from`. */
  isAfterBuilt?: boolean;
}

/** It cuts long lists, objects and strings, and `JSON.parse` reads each piece. Throws a `SyntaxError`. */
export function* parseInSteps(text: string): Steps<unknown> {
  if (text.length <= PIECE_CHARACTERS) return JSON.parse(text);
  const stack: Open[] = [];
  let stringAt = 0;
  for (let at = 0, pauseAt = PIECE_CHARACTERS, isInString = false; at < text.length; at++) {
    if (at >= pauseAt) {
      pauseAt = at + PIECE_CHARACTERS;
      yield;
    }
    const code = text.charCodeAt(at);
    if (code === QUOTE) {
      isInString = !isInString;
      if (isInString) stringAt = at;
      else if (at - stringAt > PIECE_CHARACTERS && stack.length > 0 && !isKeyEnd(text, at)) {
        const built = yield* parseText(text, stringAt + 1, at);
        adopt(text, stack.at(-1) as Open, { at: stringAt, built }, at);
      }
    } else if (isInString) at += code === BACKSLASH ? 1 : 0;
    else if (code === OPEN_LIST || code === OPEN_OBJECT) stack.push({ at, from: at + 1, last: at + 1 });
    else if (code === COMMA || code === CLOSE_LIST || code === CLOSE_OBJECT) {
      const open = stack.at(-1);
      requireJson(open !== undefined);
      if (open.isAfterBuilt || at - open.from > PIECE_CHARACTERS || (open.built && code !== COMMA)) cut(text, open, at);
      open.last = at + 1;
      if (code === COMMA || !stack.pop()?.built) continue;
      requireJson(Array.isArray(open.built) === (code === CLOSE_LIST));
      const outer = stack.at(-1);
      if (!outer) {
        requireJson(isBlank(text.slice(0, open.at) + text.slice(at + 1)));
        return open.built;
      }
      adopt(text, outer, open, at);
      yield;
    }
  }
  requireJson(stack.length === 0);
  return JSON.parse(text);
}

function isKeyEnd(text: string, quote: number): boolean {
  const colon = /[ \t\r\n]*:/y;
  colon.lastIndex = quote + 1;
  return colon.test(text);
}

/** Parses what lies between a long string's quotes. */
function* parseText(text: string, start: number, end: number): Steps<string> {
  let parsed = "";
  for (let from = start, to = start; from < end; from = to) {
    yield;
    to = from + PIECE_CHARACTERS < end ? outsideEscapes(text, from, from + PIECE_CHARACTERS) : end;
    parsed += JSON.parse(`"${text.slice(from, to)}"`);
  }
  return parsed;
}

/** A place at or just before `near` that is inside no escape, given that `from` is inside none. */
function outsideEscapes(text: string, from: number, near: number): number {
  let last = near - 1;
  while (last > near - LONGEST_ESCAPE && text.charCodeAt(last) !== BACKSLASH) last--;
  if (text.charCodeAt(last) !== BACKSLASH) return near;
  let first = last;
  while (first > from && text.charCodeAt(first - 1) === BACKSLASH) first--;
  return last - ((last - first) % 2);
}

/** Parses the members up to the comma or the bracket at `end`. */
function cut(text: string, open: Open, end: number): void {
  const piece = text.slice(open.from, end);
  const isEmpty = open.from === open.at + 1 && text.charCodeAt(end) !== COMMA;
  requireJson(open.isAfterBuilt ? isBlank(piece) : isEmpty || !isBlank(piece));
  add(text, open, piece);
  open.isAfterBuilt = false;
  open.from = end + 1;
}

function adopt(text: string, outer: Open, inner: { at: number; built?: unknown }, end: number): void {
  requireJson(!outer.isAfterBuilt);
  if (outer.last > outer.from) cut(text, outer, outer.last - 1);
  add(text, outer, `${text.slice(outer.from, inner.at)} null`, inner.built);
  outer.isAfterBuilt = true;
  outer.from = end + 1;
}

/** `standIn` takes the place of the piece's one member. */
function add(text: string, open: Open, piece: string, standIn?: unknown): void {
  open.built ??= text.charCodeAt(open.at) === OPEN_LIST ? [] : {};
  const { built } = open;
  if (Array.isArray(built)) for (const item of JSON.parse(`[${piece}]`)) built.push(standIn ?? item);
  else {
    // Not by assignment, for which `__proto__` is special.
    for (const [key, item] of Object.entries(JSON.parse(`{${piece}}`))) {
      Object.defineProperty(built, key, {
        value: standIn ?? item,
        enumerable: true,
        writable: true,
        configurable: true,
      });
    }
  }
}

const isBlank = (text: string): boolean => !/[^ \t\r\n]/.test(text);

function requireJson(isSo: boolean): asserts isSo {
  if (!isSo) throw new SyntaxError("The text is not JSON.");
}
