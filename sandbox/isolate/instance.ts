import type * as ivm from "isolated-vm";
import { messageOf } from "../../src/errors.ts";
import { type FromGuest, isAnswer, LOG, LOG_LEVELS, NO_CALL } from "../../src/protocol/messages.ts";
import { CHUNK_BYTES, type Setup } from "../../src/protocol/payloads.ts";
import { cut } from "../../src/values/text.ts";
import { heapLimitMb, Rise } from "../process/memory.ts";
import type { Reporter } from "../process/reporter.ts";
import type { Inside, NativeOutcome, Outside } from "./crossing.ts";
import { bootSource, type Engine, newIsolate, type Source, shimSource } from "./engine.ts";
import { NativeCalls } from "./natives/index.ts";

/** What all instances in a process have in common. */
export interface Shared {
  engine: Engine;
  setup: Setup;
  bundle: Source;
  reporter: Reporter;
  /** A call has had its answer. */
  ended(call: number, instance: Instance): void;
  /** Plugin code has run, so memory may have grown. */
  ran(instance: Instance): void;
}

type ForCall = Exclude<keyof Inside, "hold" | "collectGarbage">;

const COPIED = { arguments: { copy: true } } as const;
const ERROR_LEVEL = LOG_LEVELS.indexOf("error");

const fullChunk = Buffer.allocUnsafeSlow(CHUNK_BYTES);

/** A view would take its whole buffer into the isolate, and with it frames of other scopes. */
function alone(bytes: Uint8Array): Uint8Array {
  const copy = new Uint8Array(bytes.length === CHUNK_BYTES ? fullChunk.buffer : new ArrayBuffer(bytes.length));
  copy.set(bytes);
  return copy;
}

/** One isolate, which holds one scope's instance of the plugin. Plugin code runs only within `#enter`. */
export class Instance {
  /** Set once, before its first call. Until then it has run no plugin code. */
  scope = 0;
  readonly calls = new Set<number>();
  /** It failed to start, or holds the remains of an abandoned call, so it takes no new ones. */
  retiring = false;
  readonly buffers = new Rise(() =>
    this.#isolate.isDisposed ? 0 : this.#isolate.getHeapStatisticsSync().externally_allocated_size,
  );
  readonly #shared: Shared;
  readonly #isolate: ivm.Isolate;
  readonly #context: ivm.Context;
  readonly #inside: ivm.Reference;
  readonly #entries: Partial<Record<keyof Inside, ivm.Reference>> = {};
  /** What clears each real timer, by the isolate's number for it. */
  readonly #timers = new Map<number, () => void>();
  readonly #natives = new NativeCalls();
  /** Held until the code that gave them has yielded: a call that leaves a loop behind has not ended. */
  #answers: FromGuest[] = [];
  /** Natives that finished while no call was live. */
  #unsettled: [ticket: number, outcome: NativeOutcome][] = [];
  #current = NO_CALL;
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
    this.calls.add(call);
    for (const [ticket, outcome] of this.#unsettled.splice(0)) {
      this.#enter("settle", [call, ticket, outcome], COPIED);
      // What waited for it may have used up the memory, and so ended the call.
      if (!this.calls.has(call)) return;
    }
    this.#enter("begin", [call, head, inputs]);
  }

  reply(call: number, request: number, text: string, bytes: Uint8Array | null): void {
    this.#enter("reply", [call, request, text, bytes && alone(bytes)], COPIED);
  }

  cancel(call: number, code: string): void {
    this.#enter("cancel", [call, code]);
  }

  /** Ends a call that ignored its signal. Whatever it holds is freed with the isolate. */
  abandon(call: number): void {
    this.retiring = true;
    this.#enter("forget", [call]);
    this.#shared.reporter.abandon(call);
    this.#end(call);
  }

  collectGarbage(): void {
    if (!this.#isolate.isDisposed) this.#entry("collectGarbage").applySync();
    this.buffers.collected();
  }

  /** Runs `stop()`, within its deadline, and frees the isolate. */
  stop(): Promise<void> {
    return new Promise((resolve) => {
      const stopped = () => {
        clearTimeout(deadline);
        this.#onStopped = undefined;
        this.#clearTimers();
        if (!this.#isolate.isDisposed) this.#isolate.dispose();
        resolve();
      };
      const deadline = setTimeout(stopped, this.#shared.setup.limits.stopTimeoutMs);
      this.#onStopped = stopped;
      this.calls.add(NO_CALL);
      this.#enter("stop", [NO_CALL]);
    });
  }

  #entry(name: keyof Inside): ivm.Reference {
    this.#entries[name] ??= this.#inside.getSync(name, { reference: true });
    return this.#entries[name];
  }

  #enter<Name extends ForCall>(name: Name, args: Parameters<Inside[Name]>, options?: ivm.ReferenceApplyOptions): void {
    const { reporter, setup } = this.#shared;
    const [call] = args;
    reporter.enter(call);
    this.#current = call;
    try {
      // The kernel keeps the deadlines of calls. `stop()` has no call, so it gets the engine's slower timeout.
      const bounded = call === NO_CALL ? { ...options, timeout: setup.limits.stopTimeoutMs } : options;
      this.#entry(name).applySync(undefined, args, bounded);
    } catch (thrown) {
      const text =
        thrown instanceof Error ? (thrown.stack ?? thrown.message).split("\n    at (<isolated-vm")[0] : thrown;
      reporter.send([LOG, call, ERROR_LEVEL, cut(`Uncaught ${text}`, setup.limits.errorBytes)]);
      if (this.#isolate.isDisposed) this.#outOfMemory(call);
    }
    for (const answer of this.#answers.splice(0)) {
      reporter.send(answer);
      this.#end(answer[1]);
    }
    if (this.#onStopped && !this.calls.has(NO_CALL)) this.#onStopped();
    this.#shared.ran(this);
  }

  #outOfMemory(atFault: number): void {
    this.retiring = true;
    this.#answers = [];
    this.calls.delete(NO_CALL);
    for (const call of [...this.calls]) {
      const code = call === atFault ? "MEMORY_LIMIT" : "CRASHED";
      this.#shared.reporter.fail(call, code, "The plugin's instance ran out of memory.");
      this.#end(call);
    }
  }

  #end(call: number): void {
    if (!this.calls.delete(call)) return;
    if (this.calls.size === 0) this.#clearTimers();
    this.#shared.ended(call, this);
  }

  /** That call if it is still live, else any other. */
  #liveCall(preferred: number): number | undefined {
    if (this.#isolate.isDisposed) return undefined;
    return this.calls.has(preferred) ? preferred : this.calls.values().next().value;
  }

  #setTimer(timer: number, delayMs: number, owner: number): void {
    const fire = () => {
      this.#timers.delete(timer);
      const call = this.#liveCall(owner);
      if (call !== undefined) this.#enter("fire", [call, timer]);
      this.#shared.reporter.flush();
    };
    if (delayMs > 0) this.#timers.set(timer, clearTimeout.bind(null, setTimeout(fire, delayMs)));
    else this.#timers.set(timer, clearImmediate.bind(null, setImmediate(fire)));
  }

  #clearTimers(timers: Iterable<number> = this.#timers.keys()): void {
    for (const timer of timers) {
      this.#timers.get(timer)?.();
      this.#timers.delete(timer);
    }
  }

  #evaluate(chunk: string | undefined): string | undefined {
    try {
      const value = (chunk === undefined ? this.#shared.bundle : shimSource(chunk)).evaluate(
        this.#isolate,
        this.#context,
      );
      this.#entry("hold").applySync(undefined, [value.derefInto({ release: true })]);
      return undefined;
    } catch (thrown) {
      return messageOf(thrown);
    }
  }

  // Plugin code can tamper with the guest that calls these, so none may throw or act for another instance.
  #outside(): Outside {
    return {
      send: (...message) => {
        if (!this.calls.has(message[1])) return;
        if (isAnswer(message)) this.#answers.push(message);
        else this.#shared.reporter.send(message);
      },
      evaluate: (chunk) => this.#evaluate(chunk),
      native: (name, args) => this.#natives.run(name, args),
      nativeAsync: (ticket, name, args) => {
        const owner = this.#current;
        void this.#natives.runAsync(name, args).then((outcome) => {
          const call = this.#liveCall(owner);
          if (call === undefined) this.#unsettled.push([ticket, outcome]);
          else this.#enter("settle", [call, ticket, outcome], COPIED);
          this.#shared.reporter.flush();
        });
      },
      setTimer: (timer, delayMs, call) => this.#setTimer(timer, delayMs, call),
      clearTimer: (timer) => this.#clearTimers([timer]),
      started: (isUsable) => {
        this.retiring ||= !isUsable;
      },
      stopped: () => {
        this.calls.delete(NO_CALL);
      },
    };
  }
}
