import type { ErrorCode } from "../../src/errors.ts";
import type { Setup } from "../../src/protocol/payloads.ts";
import type { Reporter } from "./reporter.ts";

/** Runs one plugin's calls in this process. It gives each exactly one answer, through the reporter. */
export interface Runtime {
  begin(call: number, scope: number, head: string, inputs: string): void;
  /** Says when there is room for a call. A runtime without it begins each at once. */
  admit?(begin: () => void): void;
  /** `bytes` are only valid until this returns. The call may have ended meanwhile. */
  reply(call: number, request: number, text: string, bytes: Uint8Array | null): void;
  /** Signals the call, and ends it if it has not settled after `CANCEL_GRACE_MS`. */
  cancel(call: number, code: ErrorCode): void;
  /** The kernel is short of memory: frees what is kept only as a cache. */
  trim?(): void;
  /** Runs `stop()` in every instance. */
  stop(): Promise<void>;
}

export type LoadPlugin = (setup: Setup, code: string, reporter: Reporter) => Runtime;

/** What `runtime.ts` in each runtime's folder exports. */
export interface RuntimeModule {
  /** How many threads of the process a call passes through. Default: 1. */
  BUSY_THREADS?: number;
  /** Does what can be done before the process knows its plugin. */
  prepare(): LoadPlugin;
  /** Does what more can be done once a spare knows its memory limit and time zone. */
  warm?(memoryMb: number): void;
}
