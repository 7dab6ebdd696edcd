import { performance } from "node:perf_hooks";
import { type ErrorCode, type ErrorInfo, errorInfo } from "../../src/errors.ts";
import type { Runtime } from "../../src/formats/manifest.ts";
import { OVERLOADED } from "../../src/limits.ts";
import type { LogLevel } from "../../src/protocol/shims.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Customer } from "../budget/memory.ts";
import type { OnListener, Walled } from "../jail/index.ts";
import { onAbort, type Subscription } from "../store/abort.ts";
import type { Listener, Wire } from "./channel.ts";

/** How often a call may begin again. A process chooses when it dies, so without a bound it could keep one for ever. */
const MAX_RERUNS = 3;
/** Any call may wait a moment for a process to start. */
const USUAL_WAIT_MS = 1_000;

/** What the supervisor needs to know to run a plugin. */
export interface Program {
  id: string;
  runtime: Runtime;
  code: string;
  config: JsonObject;
  memoryMb: number;
  timeZone: string;
  runsScripts?: boolean;
  /** When processes are scarce, a higher one is served first. */
  priority: number;
  /** Undefined for the operator. */
  tenant?: Customer | undefined;
  /** Lines that belong to no call, and the last words of a process that died. */
  log(level: LogLevel, text: string): void;
}

/** A service's answer to a request. */
export interface Served {
  value?: unknown;
  /** In place of `value`: its JSON text. */
  json?: string;
  bytes?: Uint8Array;
}

/** The kernel's side of one call. All that it is given comes from the plugin, unchecked. */
export interface CallHandler {
  /** Refuses by throwing a `GloveboxError`. The plugin learns nothing of any other error. */
  request(name: string, args: string, bytes: Uint8Array | null): Served | Promise<Served>;
  log(level: LogLevel, text: string): void;
  progress(fraction: number, text: string): void;
  /** How long its requests have waited for room. */
  readonly waitedMs: number;
}

/** How to start a process whose jail is made for one scope. It holds nothing until it is launched. */
export interface ProcessPlan {
  /** `live` gives the calls that the process holds at that moment. Default: the runtime's usual process. */
  launch?(live: () => CallHandler[]): Walled;
  /** Gives the usual process a route to the network. */
  route?(live: () => CallHandler[]): OnListener;
  /** Default: the frames of docs/protocol.md. */
  wire?(confined: Walled, listener: Listener): Wire;
  /** Why the process must end, if it must: its mounts are no longer those granted, say. Asked before every call. */
  staleness?(isIdle: boolean): string | undefined;
  /** The error for the calls that it held when it died, if the plan knows the cause. */
  failure?(): ErrorInfo | undefined;
  /** Its caller no longer knows what state it had, so the next call need not be told of the loss. */
  isForgotten?(): boolean;
}

export interface Task {
  scope: Scope;
  /** Each is JSON text. */
  head: string;
  inputs: string;
  timeoutMs: number;
  signal: AbortSignal | undefined;
  handler: CallHandler;
  /** Ends the handler and gives a new one, for running the call again. Undefined if that could repeat an effect. */
  restart(): CallHandler | undefined;
  /** Runs once, when the call first has a process. The call's time then starts again. What it throws ends the call. */
  onStart?: (() => void) | undefined;
  /** For a nested call: the calls that wait for it. */
  callers?: CallHandler[] | undefined;
  /** Asked only if the call needs a new process. What it throws ends the call. */
  plan?: (() => Promise<ProcessPlan>) | undefined;
}

export interface Failed extends ErrorInfo {
  /** Another call was the cause, or this one never began. */
  blameless?: true;
}

/** The text that the plugin returned, or why there is none. */
export type Outcome = string | Failed;

/** Where a call is: a queue or a process. */
export interface Holder {
  /** The call has been given an `abortedWith`, and must end soon. */
  abort(call: Call): void;
}

/** A task on its way through the supervisor. It is answered exactly once. */
export class Call {
  readonly task: Task;
  readonly fairnessKey: string;
  readonly madeAt = performance.now();
  deadline: number;
  holder: Holder | undefined;
  /** Its id in the process that holds it. */
  sentAs = 0;
  abortedWith: Failed | undefined;
  handler: CallHandler;
  /** When it last joined the queue, if it is there. */
  queuedAt: number | undefined;
  queuedMs = 0;
  /** A process for it was refused. */
  wasHeldBack = false;
  /** What its process held when the kernel ran out of memory. */
  outgrewBytes: number | undefined;
  #plan: ProcessPlan | "awaited" | undefined;
  #reruns = 0;
  #hasStarted = false;
  #resolve: ((outcome: Outcome) => void) | undefined;
  readonly #listening: Subscription | undefined;

  constructor(task: Task, resolve: (outcome: Outcome) => void) {
    this.task = task;
    this.handler = task.handler;
    this.fairnessKey = task.scope.fairnessKey;
    this.deadline = this.madeAt + task.timeoutMs;
    this.#resolve = resolve;
    this.#listening = task.signal && onAbort(task.signal, () => this.abort(CANCELLED));
  }

  get answered(): boolean {
    return this.#resolve === undefined;
  }

  /** It has been unlucky or guilty often enough to get a process that it shares with no other user. */
  get needsOwnProcess(): boolean {
    return this.#reruns > 1 || this.outgrewBytes !== undefined;
  }

  /** Makes a call that has begun ready to begin again, if it may. Its old process must never be heard on it again. */
  restart(): boolean {
    const handler = this.#reruns < MAX_RERUNS && !this.abortedWith && !this.answered && this.task.restart();
    if (!handler) return false;
    this.handler = handler;
    this.#reruns++;
    return true;
  }

  /** Whether a process can be launched for it now. If not, `onPlanned` is told when. */
  isPlanned(onPlanned: () => void): boolean {
    if (!this.task.plan || this.#plan) return this.#plan !== "awaited";
    this.#plan = "awaited";
    this.task.plan().then(
      (plan) => {
        this.#plan = plan;
        onPlanned();
      },
      (error) => this.abort(errorInfo(error)),
    );
    return false;
  }

  /** A plan serves one process. */
  takePlan(): ProcessPlan | undefined {
    const plan = this.#plan as ProcessPlan | undefined;
    this.#plan = undefined;
    return plan;
  }

  /** Says whether the call may be sent to a process. */
  start(): boolean {
    if (!this.task.onStart || this.#hasStarted) return true;
    this.#hasStarted = true;
    try {
      this.task.onStart();
    } catch (error) {
      this.answer(errorInfo(error));
    }
    this.deadline = performance.now() + this.task.timeoutMs;
    return !this.answered;
  }

  abort(error: ErrorInfo): void {
    if (this.abortedWith || this.answered) return;
    this.abortedWith = error;
    this.holder?.abort(this);
  }

  abortIfLate(now: number): void {
    if (now < this.deadline || this.abortedWith) return;
    const { timeoutMs } = this.task;
    const waitedMs = Math.round(this.queuedMs + now - (this.queuedAt ?? now) + this.handler.waitedMs);
    const isOverload =
      waitedMs > timeoutMs / 4 &&
      (waitedMs > USUAL_WAIT_MS || this.wasHeldBack || this.handler.waitedMs > timeoutMs / 4);
    const advice = isOverload
      ? `It waited ${Math.min(waitedMs, timeoutMs)} ms for a process. ${OVERLOADED}`
      : "Raise limits.timeout_ms in the manifest, or the caller's timeoutMs, if it needs longer.";
    this.abort({ code: "TIMEOUT", message: `The call did not end within ${timeoutMs} ms. ${advice}` });
  }

  /** Once a call is aborted, that is its answer, whatever the plugin goes on to say. */
  answer(outcome: Outcome): void {
    const resolve = this.#resolve;
    if (!resolve) return;
    this.#resolve = undefined;
    this.#listening?.end();
    resolve(this.abortedWith ?? outcome);
  }

  fail(code: ErrorCode, message: string): void {
    this.answer({ code, message });
  }
}

export const CANCELLED: ErrorInfo = { code: "CANCELLED", message: "The call was cancelled." };
