import { AsyncLocalStorage } from "node:async_hooks";
import { constants, runInThisContext } from "node:vm";
import { type MessagePort, threadId } from "node:worker_threads";
import { expose } from "comlink";
import { BUNDLE_FILE } from "../../../src/protocol/bundle.ts";
import { CALL, type FromGuest, isAnswer, LOG, NO_CALL } from "../../../src/protocol/messages.ts";
import { Guest, type Platform } from "../../guest/guest.ts";
import { Quota } from "../../process/quota.ts";
import type { Assignment, Inside, Offer, Phase, Reply, Report } from "../crossing.ts";
import { CELL, endpointOf } from "../crossing.ts";
import { Memory } from "../memory.ts";
import { installTimers } from "./timers.ts";

// Node's own, taken before the plugin's replace them.
const { setImmediate, setTimeout } = globalThis;

/** The main thread thins progress again. This only keeps a loop from piling up messages in the plugin's memory. */
const PROGRESS_EVERY_MS = 5;

/** The plugin's instance in this thread, and its link to the main thread. */
export class Instance {
  readonly guest: Guest;
  readonly #cells: Uint32Array;
  readonly #port: MessagePort;
  readonly #memory: Memory;
  readonly #logBytes: number;
  readonly #endTimers: () => void;
  /** From Node 24 on, V8 carries this along with promises, so it needs no hook that would slow them. */
  readonly #context = new AsyncLocalStorage<number>();
  readonly #calls = new Map<number, Quota>();
  /** Held until the code that gave them has yielded: a call that leaves a loop behind has not ended. */
  #answers: FromGuest[] = [];
  /** For the lines of calls that have ended. Each new call renews it. */
  #ownLog: Quota | undefined;
  #phase: Phase = "new";
  #entered = NO_CALL;
  /** The main thread has yet to hear that there is room for another offer. */
  #hasNews = true;
  #yieldPlanned = false;

  constructor({ setup, code, idleBytes, cells, port }: Assignment) {
    this.#cells = cells;
    this.#port = port;
    this.#memory = new Memory(setup.memoryMb, idleBytes);
    this.#logBytes = setup.limits.logBytes;
    this.guest = new Guest(this.#platform(code), setup);
    expose(
      this.#inside(),
      endpointOf<Offer | Reply>(port, (message) =>
        message[0] === CALL ? this.#consider(message) : this.#reply(message),
      ),
    );
    this.#endTimers = installTimers({
      currentCall: () => this.#currentCall(),
      enter: (call) => this.#enter(call),
      hasCalls: () => this.#calls.size > 0,
    });
    process.on("exit", () => this.#report());
    cells[CELL.threadId] = threadId;
    this.#report();
  }

  #currentCall(): number {
    return this.#context.getStore() ?? this.#entered;
  }

  #consider([, ticket, call, head, inputs]: Offer): void {
    const isOurs = Atomics.compareExchange(this.#cells, CELL.claimed, ticket - 1, ticket) === ticket - 1;
    Atomics.store(this.#cells, CELL.seen, ticket);
    this.#enter(isOurs ? call : NO_CALL);
    this.#hasNews = true;
    if (!isOurs) return;
    this.#ownLog = undefined;
    this.#calls.set(call, new Quota(this.#logBytes, PROGRESS_EVERY_MS));
    void this.#context.run(call, () => this.guest.begin(call, head, inputs));
  }

  #reply([, call, request, text, bytes]: Reply): void {
    if (!this.#calls.has(call)) return;
    this.#enter(call);
    this.guest.reply(call, request, text, bytes);
  }

  /** A turn of the event loop begins, on behalf of this call. So the last one has ended. */
  #enter(call: number): void {
    this.#entered = call;
    Atomics.store(this.#cells, CELL.running, call);
    if (this.#answers.length > 0) this.#report();
    this.#planYield();
  }

  #planYield(): void {
    if (this.#yieldPlanned) return;
    this.#yieldPlanned = true;
    setImmediate(() => {
      this.#yieldPlanned = false;
      Atomics.store(this.#cells, CELL.running, NO_CALL);
      if (this.#hasNews || this.#answers.length > 0) this.#report();
      this.#memory.collectIfTight();
    });
  }

  #report(): void {
    const answers = this.#answers;
    this.#answers = [];
    this.#hasNews = false;
    for (const [, call] of answers) this.#end(call);
    this.#post(answers);
  }

  #post(said: FromGuest[]): void {
    this.#port.postMessage([this.#phase, said] satisfies Report);
  }

  #end(call: number): void {
    if (this.#calls.delete(call) && this.#calls.size === 0) this.#endTimers();
  }

  #send(message: FromGuest): void {
    const quota = this.#calls.get(message[1]);
    if (message[0] === LOG && !quota) {
      this.#ownLog ??= new Quota(this.#logBytes, PROGRESS_EVERY_MS);
      if (this.#ownLog.admits(message)) this.#post([[LOG, NO_CALL, message[2], message[3]]]);
    }
    if (!quota?.admits(message)) return;
    if (isAnswer(message)) {
      this.#answers.push(message);
      this.#planYield();
    } else {
      this.#post([message]);
    }
  }

  #platform(code: string): Platform {
    const importModuleDynamically = constants.USE_MAIN_CONTEXT_DEFAULT_LOADER;
    return {
      send: (message) => this.#send(message),
      bundle: () => runInThisContext(code, { filename: BUNDLE_FILE, importModuleDynamically }),
      require: builtIn,
      currentCall: () => this.#currentCall(),
      later: (_call, delayMs) =>
        new Promise((resolve) => (delayMs > 0 ? setTimeout(resolve, delayMs) : setImmediate(resolve))),
      started: (isUsable) => {
        this.#phase = isUsable ? "started" : "broken";
        this.#hasNews = true;
        this.#planYield();
      },
    };
  }

  #inside(): Inside {
    return {
      cancel: (call, code) => {
        this.#enter(call);
        this.#context.run(call, () => this.guest.cancel(call, code));
      },
      forget: (call) => {
        this.guest.forget(call);
        this.#end(call);
      },
      stop: () => {
        this.#enter(NO_CALL);
        this.#calls.set(NO_CALL, new Quota(this.#logBytes, PROGRESS_EVERY_MS));
        return this.#context.run(NO_CALL, () => this.guest.stop());
      },
    };
  }
}

// Not `require`, whose errors name the file that called it.
function builtIn(name: string): unknown {
  const module = process.getBuiltinModule(`node:${name}`);
  if (module) return module;
  throw Object.assign(new Error(`Cannot find module 'node:${name}'`), { code: "MODULE_NOT_FOUND" });
}
