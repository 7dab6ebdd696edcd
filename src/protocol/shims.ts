import type { RequestHead, ResponseHead } from "./network.ts";

export type LogLevel = "debug" | "info" | "warn" | "error";

/** What may cross between an isolate and its own process. It is always copied. */
export type Copied =
  | undefined
  | null
  | boolean
  | number
  | bigint
  | string
  | ArrayBuffer
  | ArrayBufferView
  | readonly Copied[]
  | { readonly [key: string]: Copied };

/** One request through the kernel. After an upgrade, `write` and `read` carry the connection's bytes. */
export interface Exchange {
  response: Promise<ResponseHead>;
  /** `null` is the end, in both directions. */
  write(parts: Uint8Array[] | null): Promise<unknown>;
  read(): Promise<Uint8Array | null>;
  close(): void;
}

/** What the isolate runtime gives the shims. Plugin code never gets hold of it. */
export interface ShimHost {
  /** Evaluates `dist/sandbox/shims/NAME.js`, whose text is one expression, and gives its value. */
  evaluate(chunk: string): unknown;
  /** Runs one of the process's natives. What it throws is thrown here, made anew, with its `name` and `code`. */
  native(name: string, ...args: Copied[]): unknown;
  /** The same for a native that returns a promise. */
  nativeAsync(name: string, ...args: Copied[]): Promise<unknown>;
  /** A line of the current call's log. */
  log(level: LogLevel, text: string): void;
  /** Timers that end with the instance's last live call. `setTimeout` and its kin are built on these. */
  setTimer(callback: () => void, delayMs: number): number;
  clearTimer(id: number): void;
  /** Sends a request through the kernel. */
  fetch(request: Request): Promise<Response>;
  /** The same, for the client of `node:http`. */
  exchange(head: RequestHead): Exchange;
}
