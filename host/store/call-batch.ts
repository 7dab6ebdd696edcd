import { performance } from "node:perf_hooks";

export interface LoggedCall {
  /** When it ended. */
  time: number;
  pluginId: string;
  capability: string;
  /** Empty for the operator, and for a user who has been forgotten. */
  userId: string;
  durationMs: number;
  /** Empty for a success. */
  errorCode: string;
}

/** Many calls in one row. Texts are listed once, and users apart from the rest, so that one can be blanked. */
export interface PackedCalls {
  /** The time that the entries count from. */
  since: number;
  /** A JSON array of `Kind`s. */
  names: string;
  users: string;
  entries: Uint8Array;
}

type Kind = [pluginId: string, capability: string, errorCode: string];

// Little-endian: the duration (f32), milliseconds from `since` (u16), then the kind and the user as indexes (u16).
const ENTRY_BYTES = 10;
const MAX_OFFSET_MS = 0xffff;
export const BATCH_CALLS = 8192;

/** Calls that wait to be written. */
export class CallBatch {
  readonly #since = Date.now();
  /** The same moment, by `performance.now()`. */
  readonly #origin = performance.now();
  readonly #view = new DataView(new ArrayBuffer(BATCH_CALLS * ENTRY_BYTES));
  readonly #kinds: Kind[] = [];
  /** For each capability, where its kinds are. */
  readonly #kindsOf = new Map<string, number[]>();
  readonly #users = new Map<string, number>();
  count = 0;

  hasRoom(now: number): boolean {
    return this.count < BATCH_CALLS && now - this.#origin < MAX_OFFSET_MS;
  }

  add(pluginId: string, capability: string, userId: string, durationMs: number, errorCode: string, now: number): void {
    const view = this.#view;
    const at = this.count++ * ENTRY_BYTES;
    view.setFloat32(at, durationMs, true);
    view.setUint16(at + 4, Math.max(0, now - this.#origin), true);
    view.setUint16(at + 6, this.#kindIndex(pluginId, capability, errorCode), true);
    view.setUint16(at + 8, indexIn(this.#users, userId), true);
  }

  pack(): PackedCalls {
    return {
      since: this.#since,
      names: JSON.stringify(this.#kinds),
      users: JSON.stringify([...this.#users.keys()]),
      entries: new Uint8Array(this.#view.buffer, 0, this.count * ENTRY_BYTES),
    };
  }

  #kindIndex(pluginId: string, capability: string, errorCode: string): number {
    const known = this.#kindsOf.get(capability) ?? [];
    for (const index of known) {
      const kind = this.#kinds[index] as Kind;
      if (kind[0] === pluginId && kind[2] === errorCode) return index;
    }
    this.#kindsOf.set(capability, [...known, this.#kinds.length]);
    return this.#kinds.push([pluginId, capability, errorCode]) - 1;
  }
}

function indexIn(texts: Map<string, number>, text: string): number {
  const known = texts.get(text);
  if (known !== undefined) return known;
  texts.set(text, texts.size);
  return texts.size - 1;
}

/** Newest first. */
export function* unpack(packed: PackedCalls): Generator<LoggedCall> {
  const kinds: Kind[] = JSON.parse(packed.names);
  const users: string[] = JSON.parse(packed.users);
  const view = new DataView(packed.entries.buffer, packed.entries.byteOffset, packed.entries.byteLength);
  for (let at = view.byteLength - ENTRY_BYTES; at >= 0; at -= ENTRY_BYTES) {
    const [pluginId = "", capability = "", errorCode = ""] = kinds[view.getUint16(at + 6, true)] ?? [];
    yield {
      time: packed.since + view.getUint16(at + 4, true),
      pluginId,
      capability,
      userId: users[view.getUint16(at + 8, true)] ?? "",
      durationMs: view.getFloat32(at, true),
      errorCode,
    };
  }
}

/** SQL for the newest `?` entries of a row. */
export const NEWEST_ENTRIES = `substr(entries, -${ENTRY_BYTES} * CAST(? AS INTEGER))`;
