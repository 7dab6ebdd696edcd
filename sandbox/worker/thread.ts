import { once } from "node:events";
import type { HeapInfo } from "node:v8";
import { MessageChannel, type MessagePort, type Worker } from "node:worker_threads";
import { type Remote, wrap } from "comlink";
import type { Piscina } from "piscina";
import type { ErrorCode } from "../../src/errors.ts";
import { CALL, isAnswer, NO_CALL, REPLY } from "../../src/protocol/messages.ts";
import { CANCEL_GRACE_MS, type Setup } from "../../src/protocol/payloads.ts";
import type { Reporter } from "../process/reporter.ts";
import type { Assignment, Inside, Offer, Phase, Reply, Report } from "./crossing.ts";
import { CELL, endpointOf } from "./crossing.ts";
import type { Memory } from "./memory.ts";
import { Offers, type Waiting } from "./offers.ts";

/** What all threads of a process have in common. */
export interface Shared {
  pool: Piscina;
  setup: Setup;
  code: string;
  memory: Memory;
  reporter: Reporter;
  /** Calls that did not begin in this thread, and have to run in another. */
  putBack(calls: Waiting[]): void;
  /** A thread has said something, or has ended. */
  changed(): void;
}

/** One thread of the pool, as the main thread sees it. It holds one instance of the plugin. */
export class Thread {
  /** Settles when the thread has ended and every call that it held is answered or put back. */
  readonly gone: Promise<void>;
  readonly #shared: Shared;
  readonly #cells = new Uint32Array(new SharedArrayBuffer(4 * Object.keys(CELL).length));
  readonly offers = new Offers(this.#cells);
  readonly #calls = new Set<number>();
  readonly #port: MessagePort;
  readonly #inside: Remote<Inside>;
  readonly #terminator = new AbortController();
  #phase: Phase | "booting" = "booting";
  #retiring = false;
  #stopping = false;

  constructor(shared: Shared) {
    this.#shared = shared;
    const { pool, setup, code, memory } = shared;
    const { port1, port2: port } = new MessageChannel();
    this.#port = port1;
    this.#inside = wrap(endpointOf<Report>(port1, (report) => this.#receive(report)));
    const assignment: Assignment = { setup, code, idleBytes: memory.idleBytes, cells: this.#cells, port };
    const ran = pool.run(assignment, { signal: this.#terminator.signal, transferList: [port] as never });
    // The port closes only once the thread has really stopped, and after all that it said.
    this.gone = Promise.all([ran.catch((error) => error), once(port1, "close")]).then(([error]) => this.#ended(error));
  }

  get booting(): boolean {
    return this.#phase === "booting";
  }

  /** It takes no new calls, and ends with its last one. */
  get retiring(): boolean {
    return this.#retiring;
  }

  get size(): number {
    return this.#calls.size;
  }

  /** The live call whose code is running now, if known. */
  get running(): number {
    const call = Atomics.load(this.#cells, CELL.running);
    return this.#calls.has(call) ? call : NO_CALL;
  }

  /** How many calls a new one would wait behind. */
  get load(): number {
    return this.offers.backlog + (this.running === NO_CALL ? 0 : 1);
  }

  /** Calls that waited here for `start()` could no longer go to another thread, so only the first does. */
  get hasRoom(): boolean {
    if (this.#retiring || !this.offers.hasRoom) return false;
    return this.#phase === "started" || (this.#phase === "new" && this.#calls.size === 0);
  }

  holds(call: number): boolean {
    return this.#calls.has(call);
  }

  /** The thread answers even while it spins, unless that is within one native operation. */
  async heldBytes(): Promise<number> {
    const worker = this.#shared.pool.threads.find(({ threadId }) => threadId === this.#cells[CELL.threadId]);
    const heap = await (worker as Worker & { getHeapStatistics(): Promise<HeapInfo> }).getHeapStatistics();
    return heap.total_physical_size + heap.external_memory;
  }

  offer(waiting: Waiting): void {
    this.#calls.add(waiting.call);
    this.#port.postMessage([
      CALL,
      this.offers.add(waiting),
      waiting.call,
      waiting.head,
      waiting.inputs,
    ] satisfies Offer);
  }

  /** Puts back every call that has not begun here. */
  recall(): void {
    const calls = this.offers.takeBack();
    for (const { call } of calls) this.#calls.delete(call);
    this.#shared.putBack(calls);
  }

  reply(call: number, request: number, text: string, bytes: Uint8Array | null): void {
    const copy = bytes && new Uint8Array(bytes);
    this.#port.postMessage([REPLY, call, request, text, copy] satisfies Reply, copy ? [copy.buffer] : undefined);
  }

  cancel(call: number, code: ErrorCode): void {
    let heard = false;
    void this.#inside.cancel(call, code).then(() => {
      heard = true;
    });
    setTimeout(() => {
      if (!this.#calls.has(call)) return;
      const { running } = this;
      // The answer then waits for the thread's end. If that never comes, the kernel kills the process.
      if (running === call || (running === NO_CALL && !heard)) this.terminate();
      else this.#abandon(call);
      this.#shared.changed();
    }, CANCEL_GRACE_MS);
  }

  /** Once its calls have ended, runs `stop()` within its deadline and ends the thread. */
  retire(): void {
    if (!this.#retiring) this.recall();
    this.#retiring = true;
    if (this.#calls.size > 0 || this.#stopping) return;
    this.#stopping = true;
    setTimeout(() => this.terminate(), this.#shared.setup.limits.stopTimeoutMs);
    void this.#inside.stop().then(() => this.terminate());
  }

  terminate(): void {
    this.#retiring = this.#stopping = true;
    this.recall();
    this.#terminator.abort();
  }

  /** Ends a call that ignored its signal but does not block the thread. Whatever it holds is freed with the thread. */
  #abandon(call: number): void {
    void this.#inside.forget(call);
    this.#shared.reporter.abandon(call);
    this.#calls.delete(call);
    this.retire();
  }

  #receive([phase, said]: Report): void {
    this.#phase = phase;
    for (const message of said) {
      this.#shared.reporter.send(message);
      if (isAnswer(message)) this.#calls.delete(message[1]);
    }
    if (phase === "broken" || this.#retiring) this.retire();
    this.#shared.changed();
  }

  #ended(error: { code?: unknown } | undefined): void {
    const atFault = this.#calls.size === 1 ? this.#calls.keys().next().value : this.running;
    const outOfMemory = error?.code === "ERR_WORKER_OUT_OF_MEMORY";
    const cause = this.#terminator.signal.aborted
      ? "a call in it did not end when it was told to"
      : outOfMemory
        ? "another call in it passed the memory limit"
        : "the plugin called process.exit()";
    this.terminate();
    const { reporter, setup } = this.#shared;
    for (const call of this.#calls) {
      if (outOfMemory && call === atFault) {
        const fix = "Raise limits.memory_mb in its manifest, or work on less at a time.";
        reporter.fail(call, "MEMORY_LIMIT", `The plugin passed its memory limit of ${setup.memoryMb} MiB. ${fix}`);
      } else {
        reporter.fail(call, "CRASHED", `The plugin's thread ended during this call: ${cause}.`);
      }
    }
    this.#calls.clear();
  }
}
