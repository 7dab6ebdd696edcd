import { type Limits, MiB } from "../../src/limits.ts";
import type { Claim, MemoryBudget } from "../budget/memory.ts";
import type { Confined, OnListener } from "../jail/index.ts";
import { DEFAULT_RUNTIME, type RuntimeDescriptor, runtimeOf } from "../runtimes/index.ts";
import type { Program } from "./call.ts";
import { PluginProcess } from "./process.ts";

/** The next spare starts after the call that took the last one has had the machine to itself for a moment. */
const SPARE_AFTER_MS = 20;
const MAX_KINDS = 4;

export type Launcher = (runtime: RuntimeDescriptor, onListener?: OnListener) => Confined;

/** All that is settled before a process has its plugin. A spare goes only to a plugin that would start the same one. */
export interface Kind extends Pick<Program, "memoryMb" | "timeZone"> {
  runtime: RuntimeDescriptor;
  hasRoute: boolean;
}

interface Spare {
  process: PluginProcess;
  /** Settles when its jail has handed over a listener, if it has a route. Nothing serves that until it is taken. */
  listening: Promise<Parameters<OnListener>>;
  /** Takes it out of the list and the budget. */
  release(): void;
}

const keyOf = ({ runtime, hasRoute, memoryMb, timeZone }: Kind) =>
  [runtime.start?.folder, hasRoute, memoryMb, timeZone].join();

/**
 * Processes that have been given no plugin and no scope. The default runtime always has one, outside the limits.
 * Another runtime has one for each kind of process that it has lately started, where the limits leave room.
 */
export class Spares {
  readonly #launch: Launcher;
  readonly #limits: Limits;
  readonly #memory: MemoryBudget;
  readonly #byKind = new Map<string, Spare>();
  readonly #stopping = new Set<Promise<unknown>>();
  readonly #replace: (kind?: Kind) => void;
  #default: PluginProcess | undefined;

  /** `replace` is called when it is time for the next spare. */
  constructor(launch: Launcher, limits: Limits, memory: MemoryBudget, replace: (kind?: Kind) => void) {
    this.#launch = launch;
    this.#limits = limits;
    this.#memory = memory;
    this.#replace = replace;
  }

  /** `places`: how many more processes the limit allows. With no `kind`, it is the default runtime's. */
  prepare(places: number, kind?: Kind): void {
    if (kind) {
      if (!this.#byKind.has(keyOf(kind)) && this.#byKind.size < Math.min(places, MAX_KINDS)) this.#start(kind);
    } else if (places > 0 && (!this.#default || this.#default.ending)) {
      this.#default = new PluginProcess(this.#launch(DEFAULT_RUNTIME), this.#limits);
    }
  }

  /** A process for this plugin: a spare, or else a new one. `route` serves its way to the network. */
  take(program: Program, route?: OnListener): PluginProcess {
    const { memoryMb, timeZone } = program;
    const runtime = runtimeOf(program);
    const kind = runtime === DEFAULT_RUNTIME ? undefined : { runtime, hasRoute: !!route, memoryMb, timeZone };
    const spare = kind ? this.#takeKind(kind, route) : this.#takeDefault();
    const process = spare && !spare.ending ? spare : new PluginProcess(this.#launch(runtime, route), this.#limits);
    this.#replaceAfter(process, kind);
    return process;
  }

  /** Ends those that the limit on processes no longer has places for, the oldest first. */
  fitIn(places: number): void {
    for (const spare of this.#byKind.values()) if (this.#byKind.size > places) this.#stop(spare);
  }

  async close(): Promise<void> {
    this.fitIn(0);
    await Promise.all([this.#default?.stop(), ...this.#stopping]);
  }

  #takeDefault(): PluginProcess | undefined {
    const spare = this.#default;
    this.#default = undefined;
    return spare;
  }

  #takeKind(kind: Kind, route: OnListener | undefined): PluginProcess | undefined {
    const spare = this.#byKind.get(keyOf(kind));
    if (!spare || spare.process.ending) return undefined;
    spare.release();
    void spare.listening.then((given) => route?.(...given));
    return spare.process;
  }

  #start(kind: Kind): void {
    const key = keyOf(kind);
    const claim: Claim = { kind: "plugin", plugin: "", user: undefined, limitBytes: kind.memoryMb * MiB, since: 0 };
    this.#memory.review();
    if (this.#memory.obstacleTo(claim)) return;

    let hold: OnListener | undefined;
    const listening = new Promise<Parameters<OnListener>>((resolve) => {
      hold = (listener, ended) => {
        void ended.then(() => listener.close());
        resolve([listener, ended]);
      };
    });
    const process = new PluginProcess(this.#launch(kind.runtime, kind.hasRoute ? hold : undefined), this.#limits);
    const stop = () => this.#stop(spare);
    const lease = this.#memory.grant(claim);
    // Idle since for ever, so that it goes before any process that holds an instance.
    this.#memory.occupy(lease, { watch: process.confined, idleSince: () => 0, isEnding: () => process.ending, stop });
    const expiry = setTimeout(stop, Math.min(this.#limits.idleProcessMs, 2 ** 31 - 1)).unref();
    const release = () => {
      clearTimeout(expiry);
      this.#memory.release(lease);
      if (this.#byKind.get(key) === spare) this.#byKind.delete(key);
    };
    const spare: Spare = { process, listening, release };
    this.#byKind.set(key, spare);
    void process.gone.then(release);
    process.warm(kind);
  }

  #stop({ process, release }: Spare): void {
    release();
    const stopping: Promise<unknown> = process.stop().then(() => this.#stopping.delete(stopping));
    this.#stopping.add(stopping);
  }

  #replaceAfter(taken: PluginProcess, kind: Kind | undefined): void {
    const wasStarting = taken.starting;
    setTimeout(() => (wasStarting ? this.#replaceAfter(taken, kind) : this.#replace(kind)), SPARE_AFTER_MS).unref();
  }
}
