// What crosses between a process and one of its isolates. Every value is copied.
import type { FromGuest } from "../../src/protocol/messages.ts";
import type { Copied } from "../../src/protocol/shims.ts";

/** How a native ended. Errors cross as data, so that no stack of the process reaches the plugin. */
export type NativeOutcome = { value: unknown } | { error: { name: string; message: string; code?: string | number } };

/** Off the main thread the process cannot enter the isolate, and gives a `script` for it to run by itself. */
export type Evaluated = { problem?: string; script?: string };

/** The process's side. The isolate holds these as plain functions, out of the plugin's reach. */
export interface Outside {
  send(...message: FromGuest): void;
  /** Compiles and runs a chunk of the shims, or with no name the plugin's bundle. Its value goes to `hold`. */
  evaluate(chunk?: string): Evaluated;
  native(name: string, args: Copied[]): NativeOutcome;
  nativeAsync(ticket: number, name: string, args: Copied[]): void;
  setTimer(timer: number, delayMs: number, call: number): void;
  clearTimer(timer: number): void;
  started(isUsable: boolean): void;
  stopped(): void;
}

/**
 * The isolate's side. Each takes first the call on whose behalf it runs. Texts come inside a list: by itself, one of
 * 1 KiB or more would be kept outside the heap, where only a full collection frees it.
 */
export interface Inside {
  begin(call: number, texts: [head: string, inputs: string]): void;
  reply(call: number, request: number, texts: [reply: string], bytes: Uint8Array | null): void;
  cancel(call: number, code: string): void;
  forget(call: number): void;
  fire(call: number, timer: number): void;
  settle(call: number, ticket: number, outcome: NativeOutcome): void;
  stop(call: number): void;
  hold(value: unknown): void;
  /** The call that all code of the last turn belonged to, or `NO_CALL`. */
  ownerOfTurn(): number;
  collectGarbage(): void;
}
