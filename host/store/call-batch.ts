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
  names: string;
  users: string;
  entries: Uint8Array;
}

// Little-endian: time (f64), duration (f32), then plugin, capability, user and error as indexes (u16).
const ENTRY_BYTES = 20;
/** Few enough for three new names in every call to fit an index. */
export const BATCH_CALLS = 8192;

/** Calls that wait to be written. Adding one allocates nothing, unless it brings a new name. */
export class CallBatch {
  readonly startedAt = Date.now();
  readonly #view = new DataView(new ArrayBuffer(BATCH_CALLS * ENTRY_BYTES));
  readonly #names = new Map<string, number>();
  readonly #users = new Map<string, number>();
  count = 0;

  add(pluginId: string, capability: string, userId: string, durationMs: number, errorCode: string): void {
    const view = this.#view;
    const at = this.count++ * ENTRY_BYTES;
    view.setFloat64(at, Date.now(), true);
    view.setFloat32(at + 8, durationMs, true);
    view.setUint16(at + 12, indexIn(this.#names, pluginId), true);
    view.setUint16(at + 14, indexIn(this.#names, capability), true);
    view.setUint16(at + 16, indexIn(this.#users, userId), true);
    view.setUint16(at + 18, indexIn(this.#names, errorCode), true);
  }

  pack(): PackedCalls {
    return {
      names: JSON.stringify([...this.#names.keys()]),
      users: JSON.stringify([...this.#users.keys()]),
      entries: new Uint8Array(this.#view.buffer, 0, this.count * ENTRY_BYTES),
    };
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
  const names: string[] = JSON.parse(packed.names);
  const users: string[] = JSON.parse(packed.users);
  const view = new DataView(packed.entries.buffer, packed.entries.byteOffset, packed.entries.byteLength);
  const text = (texts: string[], at: number) => texts[view.getUint16(at, true)] ?? "";
  for (let at = view.byteLength - ENTRY_BYTES; at >= 0; at -= ENTRY_BYTES) {
    yield {
      time: view.getFloat64(at, true),
      pluginId: text(names, at + 12),
      capability: text(names, at + 14),
      userId: text(users, at + 16),
      durationMs: view.getFloat32(at + 8, true),
      errorCode: text(names, at + 18),
    };
  }
}

/** SQL for the newest `?` entries of a row. */
export const NEWEST_ENTRIES = `substr(entries, -${ENTRY_BYTES} * CAST(? AS INTEGER))`;
