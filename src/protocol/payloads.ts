// The JSON texts inside messages. They cross as text, so that users' data arrives unchanged.
import type { ErrorCode } from "../errors.ts";
import { type Limits, MiB } from "../limits.ts";
import type { CallerContext } from "../sdk/context.ts";
import type { ArtifactRecord } from "../values/artifact.ts";
import type { Json, JsonObject } from "../values/json.ts";
import type { EvaluationFacts } from "./evaluation.ts";

export interface Setup {
  /** Its jail has a route to the gateway. The process adds this itself. */
  hasRoute?: boolean;
  config: JsonObject;
  memoryMb: number;
  timeZone: string;
  limits: Limits;
  /** Code mode: each call's inputs hold a script, which gets an isolate of its own. */
  runsScripts?: boolean;
}

/** `start` only makes sure that the instance has loaded and started. */
export type Operation = "start" | "execute" | "estimateCost" | "next" | "job" | "evaluate" | "checkTargets";

/** What the kernel attaches to a call. Fields at their defaults are left out. */
export interface CallFacts extends Partial<CallerContext> {
  artifacts?: Record<string, ArtifactRecord>;
  evaluation?: EvaluationFacts & { targets: Record<string, ArtifactRecord> };
  /** For each of the caller's `memory`, `cache` and `router`: the names of its functions. */
  handles?: Record<string, string[]>;
}

export const DEFAULT_MAX_TOKENS = 2048;

/** All of a call but its inputs. */
export type Head = [operation: Operation, capability: string, facts: CallFacts];

export function headOf(...head: Head): string {
  return JSON.stringify(head);
}

export type Reply = { value?: Json } | { error: { code: ErrorCode; message: string } };

/** The codes that a process may report by itself. The kernel takes no other from it. */
export const GUEST_CODES = [
  "LOAD_FAILED",
  "PLUGIN_THREW",
  "INVALID_RESULT",
  "LIMIT_EXCEEDED",
  "MEMORY_LIMIT",
  "CRASHED",
] as const satisfies ErrorCode[];

export interface Failure {
  code: (typeof GUEST_CODES)[number];
  message: string;
  pluginCode?: string;
  stack?: string;
  /** The request whose refusal was left uncaught. The kernel then reports its own error for it. */
  refused?: number;
}

/** The most bytes that one request or reply carries. */
export const CHUNK_BYTES = MiB;
/** A reader asks for this many chunks at once, so that the kernel reads and hashes one while it takes another. */
export const READ_AHEAD = 3;

/** A cancelled call has this long to settle before its process ends it. */
export const CANCEL_GRACE_MS = 100;

/** What a log line counts against `logBytes` beside its text, so that empty lines are bounded too. */
export const LOG_LINE_BYTES = 16;
