// What the kernel and a database process say to each other. One task is answered before the next is sent.
import type { ErrorCode } from "../../../src/errors.ts";
import type { Limits } from "../../../src/limits.ts";
import type { WireParams } from "../../../src/protocol/sql.ts";
import type { JsonObject } from "../../../src/values/json.ts";

export type Work =
  | { kind: "query" | "run" | "exec"; sql: string; params: WireParams; blobs: Uint8Array | null }
  | { kind: "upsert"; items: { id: string; vector: unknown[]; metadata: JsonObject }[] }
  | { kind: "nearest"; vector: unknown[]; k: number; where: Record<string, string | number | boolean | null> }
  | { kind: "remove"; ids: string[] };

export type Task = { work: Work; folder: string; limits: Limits } | "close";

/** A value's JSON text, and then the blobs that it points into. */
export interface Packed {
  bytes: Uint8Array;
  textBytes: number;
}

export interface Outcome {
  packed?: Packed;
  error?: { code: ErrorCode; message: string };
  /** The connection knows something that a new one would not, so the call keeps the process. */
  hasState: boolean;
  inTransaction: boolean;
}
