// What crosses between a worker plugin's main thread and one of the threads that run its code.
import type { MessagePort } from "node:worker_threads";
import type { Endpoint } from "comlink";
import type { ErrorCode } from "../../src/errors.ts";
import type { CALL, FromGuest, REPLY, ToProcess } from "../../src/protocol/messages.ts";
import type { Setup } from "../../src/protocol/payloads.ts";

/** Shared memory, which can be read while the thread spins. A thread's offers are numbered by tickets, from 1. */
export const CELL = {
  /** The last ticket that the thread has claimed or the main thread has taken back. Only one of them can win it. */
  claimed: 0,
  /** The last ticket that the thread has looked at. */
  seen: 1,
  /** The call whose code is running now, if known. */
  running: 2,
  threadId: 3,
} as const;

/** The piscina task that makes a thread one instance of the plugin, for the rest of its life. */
export interface Assignment {
  setup: Setup;
  code: string;
  /** The process's resident size before it had a plugin. */
  idleBytes: number;
  cells: Uint32Array;
  port: MessagePort;
}

export type Offer = [kind: typeof CALL, ticket: number, call: number, head: string, inputs: string];

export type Reply = Extract<ToProcess, [typeof REPLY, ...unknown[]]>;

/** `broken`: the plugin failed to start. */
export type Phase = "new" | "started" | "broken";

export type Report = [phase: Phase, said: FromGuest[]];

/** The plugin thread's side. */
export interface Inside {
  cancel(call: number, code: ErrorCode): void;
  forget(call: number): void;
  stop(): Promise<void>;
}

/**
 * One end of the port, for comlink, which carries `Inside`. Offers, replies and reports need no answer, so they go
 * beside it as plain arrays, on the same port to keep their order.
 */
export function endpointOf<Plain extends unknown[]>(port: MessagePort, receive: (message: Plain) => void): Endpoint {
  const listeners: ((event: { data: unknown }) => void)[] = [];
  port.on("message", (data) => {
    if (Array.isArray(data)) receive(data as Plain);
    else for (const listener of listeners) listener({ data });
  });
  return {
    postMessage: port.postMessage.bind(port),
    addEventListener: (_type: string, listener: (typeof listeners)[number]) => listeners.push(listener),
  } as unknown as Endpoint;
}
