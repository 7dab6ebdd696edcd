import { performance } from "node:perf_hooks";
import type { ErrorCode } from "../../src/errors.ts";
import { MiB } from "../../src/limits.ts";
import { BUNDLE_FILE } from "../../src/protocol/bundle.ts";
import { cacheCeiling, killCeiling, maxInstances, streamBytes } from "../../src/protocol/memory.ts";
import { CANCEL_GRACE_MS, type Setup } from "../../src/protocol/payloads.ts";
import { collectOwnGarbage, MEMORY_CHECK_MS, ownBuffers } from "../process/memory.ts";
import type { Reporter } from "../process/reporter.ts";
import type { LoadPlugin, Runtime } from "../process/runtime.ts";
import { bootSource, type Engine, loadEngine, Source } from "./engine.ts";
import { Instance, type Shared } from "./instance.ts";
import { compileScript } from "./script.ts";
import { Turns } from "./turns.ts";

const SPARE_AFTER_MS = 1;
const FEW_INSTANCES = 4;
/** A call that is younger, and has made no request, loses little by running again. */
const YOUNG_MS = 300;
/** Dropping more at once would hold up calls. */
const TRIMMED_AT_ONCE = 64;
/** An instance that holds less is not worth a process of its own. */
const HEAVY_BYTES = 32 * MiB;

export function prepare(): LoadPlugin {
  const engine = loadEngine(process.argv[3] as string);
  bootSource();
  return (setup, code, reporter) => new Isolates(engine, setup, code, reporter);
}

/** An isolate for each scope. Idle ones are a cache, dropped before the memory limit comes near. */
class Isolates implements Runtime {
  readonly #shared: Shared;
  /** Least recently used first. */
  readonly #byScope = new Map<number, Instance>();
  readonly #byCall = new Map<number, Instance>();
  readonly #stopping = new Set<Promise<void>>();
  readonly #idleBytes = process.memoryUsage.rss();
  /** An isolate that is ready for the next new scope. */
  #spare: Instance | undefined;
  /** The last one that was found to hold much of the memory. */
  #heavy: Instance | undefined;
  #lastCall = 0;
  #checkAt = 0;
  #collectAbove = 0;

  constructor(engine: Engine, setup: Setup, code: string, reporter: Reporter) {
    this.#shared = {
      engine,
      setup,
      reporter,
      turns: new Turns(reporter, killCeiling(setup.memoryMb, 1, setup.limits)),
      endangersOthers: (instance) => this.#endangersOthers(instance),
      bundle: new Source(code, BUNDLE_FILE),
      ended: (call, instance) => this.#ended(call, instance),
      ran: (instance) => this.#checkMemory(instance),
    };
  }

  /** Until then the kernel can still move the call to another process. */
  admit(begin: () => void): void {
    this.#shared.turns.take(undefined, begin);
  }

  begin(call: number, scope: number, head: string, inputs: string): void {
    if (this.#heavy && this.#heavy.scope !== scope && this.#heavy.calls.size === 0) this.#drop(this.#heavy);
    let instance = this.#byScope.get(scope);
    if (!instance || instance.retiring) {
      if (this.#byScope.size >= maxInstances(this.#shared.setup.limits)) this.#dropIdlest();
      instance = this.#newInstance(scope);
    }
    this.#byScope.delete(scope);
    this.#byScope.set(scope, instance);
    this.#byCall.set(call, instance);
    this.#lastCall = call;
    instance.begin(call, head, this.#shared.setup.runsScripts ? this.#script(instance, call, inputs) : inputs);
  }

  reply(call: number, request: number, text: string, bytes: Uint8Array | null): void {
    this.#byCall.get(call)?.reply(call, request, text, bytes);
  }

  cancel(call: number, code: ErrorCode): void {
    this.#byCall.get(call)?.cancel(call, code);
    setTimeout(() => this.#byCall.get(call)?.abandon(call), CANCEL_GRACE_MS);
  }

  trim(): void {
    for (let left = TRIMMED_AT_ONCE; left > 0 && this.#dropIdlest(); left--);
  }

  async stop(): Promise<void> {
    for (const instance of this.#byScope.values()) this.#drop(instance, true);
    await Promise.all(this.#stopping);
  }

  /** A script may change anything in its isolate, so that serves no other. */
  #script(instance: Instance, call: number, inputs: string): string {
    const { reporter } = this.#shared;
    instance.retiring = true;
    reporter.enter(call);
    return compileScript(inputs, () => reporter.blame(instance.scope));
  }

  #endangersOthers({ scope, calls }: Instance): boolean {
    if (this.#byCall.size === calls.size) return false;
    const oldAt = performance.now() - YOUNG_MS;
    for (const other of this.#byCall.values()) {
      if (other.scope !== scope && (other.hasAsked || other.busySince < oldAt)) return true;
    }
    return false;
  }

  #newInstance(scope: number): Instance {
    const instance = this.#spare ?? this.#newSpare();
    instance.scope = scope;
    this.#spare = undefined;
    // A plugin that has had only one scope may never have another.
    if (this.#byScope.size > 0) setTimeout(() => this.#prepareSpare(), SPARE_AFTER_MS);
    return instance;
  }

  #prepareSpare(): void {
    if (this.#byCall.size === 0) this.#spare ??= this.#newSpare();
  }

  #newSpare(): Instance {
    return new Instance(this.#shared, this.#byScope.size >= FEW_INSTANCES);
  }

  #ended(call: number, instance: Instance): void {
    this.#byCall.delete(call);
    if (instance.retiring && instance.calls.size === 0) this.#drop(instance);
    if (this.#shared.setup.runsScripts) setTimeout(() => this.#prepareSpare(), SPARE_AFTER_MS);
  }

  #drop(instance: Instance, isExiting = false): void {
    if (this.#heavy === instance) this.#heavy = undefined;
    if (this.#byScope.get(instance.scope) === instance) {
      this.#byScope.delete(instance.scope);
      this.#shared.reporter.dropped(instance.scope);
    }
    const stopping = instance.stop(isExiting).then(() => {
      this.#stopping.delete(stopping);
    });
    this.#stopping.add(stopping);
  }

  #dropIdlest(except?: Instance): boolean {
    for (const instance of this.#byScope.values()) {
      if (instance.calls.size > 0 || instance === except) continue;
      this.#drop(instance);
      return true;
    }
    return false;
  }

  #blameForMemory(instance: Instance): void {
    if (this.#heavy === instance || this.#byScope.get(instance.scope) !== instance) return;
    this.#heavy = instance;
    this.#shared.reporter.blame(instance.scope);
  }

  #growth(): number {
    return process.memoryUsage.rss() - this.#idleBytes;
  }

  #checkMemory(running: Instance): void {
    // Its next turn may have begun on another thread, and measuring it would wait for that.
    if (performance.now() < this.#checkAt || this.#shared.turns.of(running)) return;
    // Dropping runs `stop()`, which comes back here.
    this.#checkAt = Number.POSITIVE_INFINITY;
    // No answer should wait for the measuring.
    this.#shared.reporter.flush();
    const { memoryMb, limits } = this.#shared.setup;
    const isTight = () =>
      this.#growth() > cacheCeiling(memoryMb, this.#byScope.size, limits) + streamBytes(this.#lastCall);
    if (!isTight()) {
      this.#collectAbove = 0;
    } else {
      const buffers = running.buffers.bytes + ownBuffers.bytes;
      if (this.#growth() > this.#collectAbove || buffers > (memoryMb * MiB) / 8) {
        running.collectGarbage();
        collectOwnGarbage();
        this.#collectAbove = this.#growth() + (memoryMb * MiB) / 8;
        if (running.heldBytes > Math.max(HEAVY_BYTES, (memoryMb * MiB) / 4)) this.#blameForMemory(running);
      }
      while (isTight() && this.#dropIdlest(running));
    }
    this.#checkAt = performance.now() + MEMORY_CHECK_MS;
  }
}
