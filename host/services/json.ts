// Parses the JSON that a plugin sends. A large text is measured first, and is read in turns with the application.
import { setImmediate } from "node:timers/promises";
import { checkSent, notJson, requireBytes, requireParts, type Sent } from "../../src/formats/sent-json.ts";
import { KiB } from "../../src/limits.ts";
import { PartCounter } from "../../src/values/parts.ts";
import type { Scope } from "../../src/values/scope.ts";
import { parseInSteps } from "../store/json-pieces.ts";
import { type Steps, takeTurn } from "../store/turns.ts";

/** No character makes more parts than this, so a short text needs no count. */
const MOST_PARTS_A_CHARACTER = 7;
const SHORT_CHARACTERS = 8 * KiB;
/** Fewer parts than this take a millisecond or two, which is not worth a wait. */
const QUICK_PARTS = 30_000;
const HEAP_BYTES_A_PART = 16;

export interface Reading extends Sent {
  scope: Scope;
  tenantId?: string | undefined;
  /** Is told how much memory a large text or its value takes, before the value is built. It may refuse. */
  hold?(bytes: number): void;
}

/** Gives a promise only for a large text. JSON holds none, so the two cannot be confused. */
export function readJson(text: string, reading: Reading): unknown {
  const { limits, hold } = reading;
  if (text.length * 3 > limits.valueBytes) requireBytes(Buffer.byteLength(text), reading);
  if (text.length > SHORT_CHARACTERS || text.length * MOST_PARTS_A_CHARACTER > limits.valueParts) {
    hold?.(text.length);
    const counter = new PartCounter(text);
    const hasMore = counter.advance();
    if (hasMore || counter.parts > QUICK_PARTS) return inLine(reading, () => readInTurns(text, counter, reading));
    admit(counter, reading);
  }
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw notJson(reading);
  }
  return checkSent(value, reading);
}

async function readInTurns(text: string, counter: PartCounter, reading: Reading): Promise<unknown> {
  await sharingTurns(countInSteps(counter, reading.limits.valueParts));
  admit(counter, reading);
  const value = await sharingTurns(parseInSteps(text)).catch(() => Promise.reject(notJson(reading)));
  await nextTurn();
  checkSent(value, reading);
  // The caller has checks of its own to make.
  await nextTurn();
  return value;
}

/** Stops soon after `most`. */
export function* countInSteps(counter: PartCounter, most = Number.POSITIVE_INFINITY): Steps<number> {
  while (counter.advance() && counter.parts <= most) yield;
  return counter.parts;
}

/** Many large texts at once would otherwise each take their share of one turn. */
export async function sharingTurns<T>(steps: Steps<T>, beginsNow = false): Promise<T> {
  if (!beginsNow) await nextTurn();
  for (; ; await nextTurn()) {
    const step = takeTurn(steps);
    if (step.done) return step.value;
  }
}

function admit({ parts }: PartCounter, reading: Reading): void {
  requireParts(parts, reading);
  reading.hold?.(parts * HEAP_BYTES_A_PART);
}

// These are shared by all kernels of a process, as the event loop is.
let lastTurn: Promise<unknown> = Promise.resolve();
const lines = new Map<string, Promise<unknown>>();

/** A turn of the event loop that no other large text has. */
function nextTurn(): Promise<unknown> {
  lastTurn = lastTurn.then(() => setImmediate());
  return lastTurn;
}

/** One text of each user or tenant at a time, so that nobody waits behind another's pile. */
function inLine({ scope, tenantId }: Reading, read: () => Promise<unknown>): Promise<unknown> {
  const fairnessKey = tenantId === undefined ? scope.fairnessKey : `tenant:${tenantId}`;
  const reading = (lines.get(fairnessKey) ?? Promise.resolve()).then(read);
  const leave = () => void (lines.get(fairnessKey) === last && lines.delete(fairnessKey));
  const last: Promise<unknown> = reading.then(leave, leave);
  lines.set(fairnessKey, last);
  return reading;
}
