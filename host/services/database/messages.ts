// What the kernel and a database process say to each other. One task is answered before the next is sent.
import type { ErrorCode } from "../../../src/errors.ts";
import type { Shapes } from "../../../src/protocol/messages.ts";
import type { WireParams } from "../../../src/protocol/sql.ts";
import type { JsonObject } from "../../../src/values/json.ts";

/** A frame, either way: a task or an outcome as JSON, and the bytes that go with it. */
export type Message = [kind: 0, text: string, bytes: Uint8Array | null];
export const MESSAGE: Shapes<Message> = { 0: ["text", "bytes"] };

/** Where its 32-bit floats lie in the bytes. */
export type WireVector = [start: number, end: number];

export type Work =
  | { kind: "query" | "run" | "exec"; sql: string; params: WireParams }
  | { kind: "upsert"; items: { id: string; vector: WireVector; metadata: JsonObject }[] }
  | { kind: "nearest"; vector: WireVector; k: number; where: Record<string, string | number | boolean | null> }
  | { kind: "remove"; ids: string[] };

/** `tenant` is how the names of the files begin, and `maxBytes` the size that this one may grow to. */
export type Task = { work: Work; tenant: string; maxBytes: number } | "close";

/** A value's JSON text, and then the blobs that it points into. */
export interface Packed {
  bytes: Uint8Array;
  textBytes: number;
}

export const NO_ROWS: Packed = { bytes: Buffer.from("[]"), textBytes: 2 };

export interface Outcome {
  packed?: Packed;
  error?: { code: ErrorCode; message: string };
  /** The connection knows something that a new one would not, so the call keeps the process. */
  hasState: boolean;
  inTransaction: boolean;
  /** The database's size, with what an open transaction has added. */
  fileBytes?: number;
}
