import type * as ivm from "isolated-vm";
import { messageOf } from "../../src/errors.ts";
import { type FromGuest, isAnswer, LOG, LOG_LEVELS, NO_CALL, REQUEST } from "../../src/protocol/messages.ts";
import type { Failure, Setup } from "../../src/protocol/payloads.ts";
import { cut } from "../../src/values/text.ts";
import { heapLimitMb, Rise } from "../process/memory.ts";
import type { Reporter } from "../process/reporter.ts";
import type { Evaluated, Inside, NativeOutcome, Outside } from "./crossing.ts";
import { bootSource, type Engine, newIsolate, type Source, shimSource } from "./engine.ts";
import { NativeCalls } from "./natives/index.ts";
import { Timers } from "./timers.ts";
import type { Runner, Turns } from "./turns.ts";

/** What all instances in a process have in common. */
export interface Shared {
  engine: Engine;
  setup: Setup;
  bundle: Source;
  reporter: Reporter;
  turns: Turns;
  /** Whether another scope has a call that a loop or a bomb in this instance must not end. */
  endangersOthers(instance: Instance): boolean;
  /** A call has had its answer. */
  ended(call: number, instance: Instance): void;
  /** Plugin code has run, so memory may have grown. */
  ran(instance: Instance): void;
}

type ForCall = Exclude<keyof Inside, "hold" | "ownerOfTurn" | "collectGarbage">;

const COPIED = { arguments: { copy: true } } as const;
const ERROR_LEVEL = LOG_LEVELS.indexOf("error");

/** Off the main thread each native costs two switches of thread. An instance that asks for more in a turn stays on it. */
const NATIVES_OFF_THREAD = 500;
/** A turn that is younger may well end by itself. */
const STUCK_MS = 40;

/** Bytes in a buffer of their own, which moves into the isolate uncopied. A view would take other scopes' frames along. */
function movable({ ExternalCopy }: Engine, bytes: Uint8Array): Uint8Array {
  const own = Buffer.allocUnsafeSlow(bytes.length);
  own.set(bytes);
  const moved = new ExternalCopy(own, { transferOut: true }).copyInto({ transferIn: true, release: true });
  return moved as unknown as Uint8Array;
}

/** One isolate, which holds one scope's instance of the plugin. Plugin code runs only within `#enter`. */
export class Instance implements Runner {
  /** Set once, before its first call. Until then it has run no plugin code. */
  scope = 0;
  readonly calls = new Set<number>();
  /** It failed to start, or holds the remains of an abandoned call, so it takes no new ones. */
  retiring = false;
  hasStarted = false;
  /** Since when it has had live calls, and whether any of them has made a request. */
  busySince = 0;
  hasAsked = false;
  readonly buffers = new Rise(() =>
    this.#isolate.isDisposed ? 0 : this.#isolate.getHeapStatisticsSync().externally_allocated_size,
  );
  readonly #shared: Shared;
  readonly #isolate: ivm.Isolate;
  readonly #context: ivm.Context;
  readonly #inside: ivm.Reference;
  readonly #entries: Partial<Record<keyof Inside, ivm.Reference>> = {};
  readonly #timers = new Timers();
  readonly #natives = new NativeCalls();
  /** Held until the code that gave them has yielded: a call that leaves a loop behind has not ended. */
  #answers: FromGuest[] = [];
  /** Natives that finished while no call was live. */
  #unsettled: [ticket: number, outcome: NativeOutcome][] = [];
  #current = NO_CALL;
  #nativesOffThread = 0;
  #bundle: Evaluated | undefined;
  /** What the call at fault gets if the isolate is lost in a turn. */
  #lostTo: Failure["code"] = "MEMORY_LIMIT";
  #onStopped: (() => void) | undefined;

  constructor(shared: Shared, isOneOfMany: boolean) {
    this.#shared = shared;
    this.#isolate = newIsolate(shared.engine, heapLimitMb(shared.setup.memoryMb), isOneOfMany);
    this.#context = this.#isolate.createContextSync();
    const outside = this.#outside();
    const functions = Object.values(outside).map((each) => new shared.engine.Callback(each));
    const boot = bootSource().evaluate(this.#isolate, this.#context);
    this.#inside = boot.applySync(
      undefined,
      [JSON.stringify(shared.setup), Object.keys(outside).join(), ...functions],
      {
        result: { reference: true },
      },
    ) as ivm.Reference;
  }

  /** Its heap and buffers, garbage included. */
  get heldBytes(): number {
    if (this.#isolate.isDisposed) return 0;
    const { used_heap_size, externally_allocated_size } = this.#isolate.getHeapStatisticsSync();
    return used_heap_size + externally_allocated_size;
  }

  begin(call: number, head: string, inputs: string): void {
    if (this.calls.size === 0) this.busySince = performance.now();
    this.calls.add(call);
    if (this.#unsettled.length > 0) {
      for (const [ticket, outcome] of this.#unsettled.splice(0)) this.#settle(call, ticket, outcome);
    }
    this.#inTurn(call, () => this.#enter("begin", [call, [head, inputs]], COPIED));
  }

  reply(call: number, request: number, text: string, bytes: Uint8Array | null): void {
    const copy = bytes && movable(this.#shared.engine, bytes);
    this.#inTurn(call, () => this.#enter("reply", [call, request, [text], copy], COPIED));
  }

  cancel(call: number, code: string): void {
    this.#inTurn(call, () => this.#enter("cancel", [call, code]));
  }

  /** Ends a call that ignored its signal. Whatever it holds is freed with the isolate. */
  abandon(call: number): void {
    if (!this.calls.has(call)) return;
    const { turns, reporter } = this.#shared;
    const turn = turns.of(this);
    this.retiring = true;
    if (turn?.call !== call) {
      if (!turns.mustWait(this)) this.#enter("forget", [call], undefined, false);
      reporter.abandon(call);
      this.#end(call);
      reporter.flush();
    } else if (performance.now() - turn.at < STUCK_MS) {
      setTimeout(() => this.abandon(call), STUCK_MS);
    } else {
      reporter.blame(this.scope);
      this.#lostTo = "CRASHED";
      this.#dispose();
    }
  }

  outOfMemory(): void {
    this.#dispose();
  }

  collectGarbage(): void {
    if (!this.#isolate.isDisposed) this.#entry("collectGarbage").applySync();
    this.buffers.collected();
  }

  /** Runs `stop()`, within its deadline, and frees the isolate unless the process is about to exit. */
  stop(isExiting: boolean): Promise<void> {
    return new Promise((resolve) => {
      const stopped = () => {
        clearTimeout(deadline);
        this.#onStopped = undefined;
        this.#timers.clearAll();
        if (!isExiting || this.calls.has(NO_CALL)) this.#dispose();
        resolve();
      };
      const deadline = setTimeout(stopped, this.#shared.setup.limits.stopTimeoutMs);
      this.#onStopped = stopped;
      this.calls.add(NO_CALL);
      this.#inTurn(NO_CALL, () => this.#enter("stop", [NO_CALL]));
    });
  }

  #entry(name: keyof Inside): ivm.Reference {
    this.#entries[name] ??= this.#inside.getSync(name, { reference: true });
    return this.#entries[name];
  }

  #dispose(): void {
    this.retiring = true;
    if (!this.#isolate.isDisposed) this.#isolate.dispose();
  }

  /** The call may have ended by the time that its turn comes. */
  #inTurn(call: number, work: () => void): void {
    this.#shared.turns.take(this, () => this.calls.has(call) && work());
  }

  #enter<Name extends ForCall>(
    name: Name,
    args: Parameters<Inside[Name]>,
    options?: ivm.ReferenceApplyOptions,
    mayLeaveThread = this.#nativesOffThread <= NATIVES_OFF_THREAD,
  ): void {
    const { reporter, setup, turns } = this.#shared;
    const [call] = args;
    reporter.enter(call);
    this.#current = call;
    let failure: { thrown: unknown } | undefined;
    try {
      // The kernel keeps the deadlines of calls. `stop()` has no call, so it gets the engine's slower timeout.
      const bounded = call === NO_CALL ? { ...options, timeout: setup.limits.stopTimeoutMs } : options;
      if (mayLeaveThread && this.#shared.endangersOthers(this)) {
        this.#nativesOffThread = 0;
        this.#evaluateBundle();
        const turn = this.#entry(name).apply(undefined, args, bounded);
        turns.follow(this, call, turn, (failure) => this.#left(call, failure));
        return;
      }
      this.#entry(name).applySync(undefined, args, bounded);
    } catch (thrown) {
      failure = { thrown };
    }
    this.#left(call, failure);
  }

  /** A turn has ended. */
  #left(call: number, failure: { thrown: unknown } | undefined): void {
    const { reporter, setup } = this.#shared;
    if (this.#isolate.isDisposed) {
      this.#lost(call);
    } else if (failure) {
      const { thrown } = failure;
      const text =
        thrown instanceof Error ? (thrown.stack ?? thrown.message).split("\n    at (<isolated-vm")[0] : thrown;
      this.#log(this.#ownerOfTurn(), ERROR_LEVEL, cut(`Uncaught ${text}`, setup.limits.errorBytes));
    }
    const answers = this.#answers;
    this.#answers = [];
    for (const answer of answers) {
      reporter.send(answer);
      this.#end(answer[1]);
    }
    if (this.#onStopped && !this.calls.has(NO_CALL)) this.#onStopped();
    this.#shared.ran(this);
  }

  #ownerOfTurn(): number {
    try {
      return this.#entry("ownerOfTurn").applySync() as number;
    } catch {
      // A turn that threw leaves its promises to the next entry, and one of them was rejected too.
      return NO_CALL;
    }
  }

  #log(call: number, level: number, text: string): void {
    this.#shared.reporter.send([LOG, this.calls.has(call) ? call : NO_CALL, level, text]);
  }

  #lost(atFault: number): void {
    const { reporter, setup } = this.#shared;
    const message =
      this.#lostTo === "MEMORY_LIMIT"
        ? `The plugin's instance ran out of memory: its limit is ${setup.memoryMb} MiB (limits.memory_mb).`
        : "The plugin's instance was ended: a call in it did not end when it was told to.";
    this.retiring = true;
    this.#answers = [];
    this.calls.delete(NO_CALL);
    for (const call of [...this.calls]) {
      reporter.fail(call, call === atFault ? this.#lostTo : "CRASHED", message);
      this.#end(call);
    }
  }

  #end(call: number): void {
    if (!this.calls.delete(call)) return;
    if (this.calls.size === 0) {
      this.#timers.clearAll();
      this.hasAsked = false;
    }
    this.#shared.ended(call, this);
  }

  /** Gives the work a turn for that call if it is still live, else for any other, if there is one. */
  #forLiveCall(preferred: number, work: (call: number | undefined) => void): void {
    this.#shared.turns.take(this, () => work(this.calls.has(preferred) ? preferred : this.calls.values().next().value));
  }

  #fire(owner: number, timer: number): void {
    this.#forLiveCall(owner, (call) => call !== undefined && this.#enter("fire", [call, timer]));
    this.#shared.reporter.flush();
  }

  #settle(owner: number, ticket: number, outcome: NativeOutcome): void {
    this.#forLiveCall(owner, (call) => {
      if (call === undefined) this.#unsettled.push([ticket, outcome]);
      else this.#enter("settle", [call, ticket, outcome], COPIED);
    });
  }

  /** Its value stays held for the first turn, which cannot have it compiled once it is on another thread. */
  #evaluateBundle(): Evaluated {
    this.#bundle ??= this.#evaluate();
    return this.#bundle;
  }

  #evaluate(chunk?: string): Evaluated {
    try {
      const source = chunk === undefined ? this.#shared.bundle : shimSource(chunk);
      if (this.#shared.turns.of(this)) return { script: source.script };
      const value = source.evaluate(this.#isolate, this.#context);
      this.#entry("hold").applySync(undefined, [value.derefInto({ release: true })]);
      return {};
    } catch (thrown) {
      return { problem: messageOf(thrown) };
    }
  }

  // Plugin code can tamper with the guest that calls these, so none may throw or act for another instance.
  #outside(): Outside {
    return {
      send: (...message) => {
        if (message[0] === LOG) return this.#log(message[1], message[2], message[3]);
        if (!this.calls.has(message[1])) return;
        this.hasAsked ||= message[0] === REQUEST;
        if (isAnswer(message)) this.#answers.push(message);
        else this.#shared.reporter.send(message);
      },
      evaluate: (chunk) => (chunk === undefined ? this.#evaluateBundle() : this.#evaluate(chunk)),
      native: (name, args) => {
        if (this.#shared.turns.of(this)) this.#nativesOffThread++;
        return this.#natives.run(name, args);
      },
      nativeAsync: (ticket, name, args) => {
        const owner = this.#current;
        void this.#natives.runAsync(name, args).then((outcome) => {
          this.#settle(owner, ticket, outcome);
          this.#shared.reporter.flush();
        });
      },
      setTimer: (timer, delayMs, owner) => this.#timers.set(timer, delayMs, () => this.#fire(owner, timer)),
      clearTimer: (timer) => this.#timers.clear(timer),
      started: (isUsable) => {
        this.hasStarted = true;
        this.retiring ||= !isUsable;
      },
      stopped: () => {
        this.calls.delete(NO_CALL);
      },
    };
  }
}
