// Every message between the kernel and a plugin process. docs/protocol.md says what each means.

export const LOAD = 0;
export const CALL = 1;
export const REPLY = 2;
export const CANCEL = 3;
export const STOP = 4;
export const PING = 5;
export const TRIM = 6;
export const WARM = 7;

export type ToProcess =
  | [kind: typeof LOAD, setup: string, code: string]
  | [kind: typeof CALL, call: number, scope: number, head: string, inputs: string]
  | [kind: typeof REPLY, call: number, request: number, reply: string, bytes: Uint8Array | null]
  | [kind: typeof CANCEL, call: number, code: string]
  | [kind: typeof STOP]
  | [kind: typeof PING]
  | [kind: typeof TRIM]
  | [kind: typeof WARM, settings: string];

export const HELLO = 10;
export const ENTER = 11;
export const DECLINED = 12;
export const RETURNED = 13;
export const FAILED = 14;
export const REQUEST = 15;
export const LOG = 16;
export const PROGRESS = 17;
export const DROPPED = 18;
export const PONG = 19;
export const BLAME = 20;

/** What an instance says about one of its calls. */
export type FromGuest =
  | [kind: typeof RETURNED, call: number, value: string]
  | [kind: typeof FAILED, call: number, failure: string]
  | [kind: typeof REQUEST, call: number, request: number, name: string, args: string, bytes: Uint8Array | null]
  | [kind: typeof LOG, call: number, level: number, text: string]
  | [kind: typeof PROGRESS, call: number, millionths: number, text: string];

export const FROM_GUEST: readonly FromGuest[0][] = [RETURNED, FAILED, REQUEST, LOG, PROGRESS];

/** Whether the message ends its call. */
export const isAnswer = (message: FromGuest): boolean => message[0] === RETURNED || message[0] === FAILED;

export type ToKernel =
  | FromGuest
  | [kind: typeof HELLO]
  | [kind: typeof ENTER, call: number]
  | [kind: typeof DECLINED, call: number]
  | [kind: typeof DROPPED, scope: number]
  | [kind: typeof PONG]
  | [kind: typeof BLAME, scope: number];

/** A line that belongs to no call, or to none that is known, carries this in place of a call's id. */
export const NO_CALL = 0;

export const LOG_LEVELS = ["debug", "info", "warn", "error"] as const;

/** `count` is an unsigned 32-bit integer. `bytes` may be nil. */
export type Field = "count" | "text" | "bytes";
export type Shapes<Message extends [number, ...unknown[]]> = Record<Message[0], readonly Field[]>;

export const TO_PROCESS: Shapes<ToProcess> = {
  [LOAD]: ["text", "text"],
  [CALL]: ["count", "count", "text", "text"],
  [REPLY]: ["count", "count", "text", "bytes"],
  [CANCEL]: ["count", "text"],
  [STOP]: [],
  [PING]: [],
  [TRIM]: [],
  [WARM]: ["text"],
};

export const TO_KERNEL: Shapes<ToKernel> = {
  [HELLO]: [],
  [ENTER]: ["count"],
  [DECLINED]: ["count"],
  [RETURNED]: ["count", "text"],
  [FAILED]: ["count", "text"],
  [REQUEST]: ["count", "count", "text", "text", "bytes"],
  [LOG]: ["count", "count", "text"],
  [PROGRESS]: ["count", "count", "text"],
  [DROPPED]: ["count"],
  [PONG]: [],
  [BLAME]: ["count"],
};
