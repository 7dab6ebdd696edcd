// The runners of one evaluator's process. They have seen its private data, so they serve no other, and end with it.
import { GloveboxError } from "../../../src/errors.ts";
import { MiB } from "../../../src/limits.ts";
import type { CandidateLanguage } from "../../../src/sdk/candidate.ts";
import { findPython, type PythonEnvironment } from "../../jail/index.ts";
import type { Pool } from "../../supervisor/index.ts";
import { type CallContext, pythonOf } from "../context.ts";
import { helperClaim } from "../stores/shares.ts";
import { javascriptJails, pythonJails } from "./jails.ts";
import { Runner } from "./runner.ts";

export const DEFAULT_TIMEOUT_MS = 10_000;

const MOST_KEPT_BYTES = 64 * MiB;
const BY_POOL = new WeakMap<Pool, Runners>();
const SHUT_DOWN = new GloveboxError("CANCELLED", "The candidate's process was shut down.");

export function runnersOf({ plugin: { pool } }: CallContext): Runners {
  const runners = BY_POOL.get(pool) ?? new Runners();
  if (!BY_POOL.has(pool)) pool.onClosed = () => runners.close();
  BY_POOL.set(pool, runners);
  return runners;
}

export class Runners {
  readonly #all = new Set<Runner>();
  readonly #idle = new Map<Runner, NodeJS.Timeout>();
  #python: Promise<PythonEnvironment> | undefined;
  #idleMs = 0;
  #isClosed = false;

  /** Gives a runner with its clock started. No time that is spent here counts against the candidate. */
  async take(call: CallContext, language: CandidateLanguage, timeoutMs: number): Promise<Runner> {
    call.signal.throwIfAborted();
    const runner = (language === "python" && this.#takeIdle()) || (await this.#start(call, language));
    runner.begin(timeoutMs);
    return runner;
  }

  /** Its candidate is gone, or goes with it. */
  giveBack(runner: Runner): void {
    // What a huge answer has left in the tests' process would count against the next candidate.
    const isBloated = (runner.children[0].growthBytes() ?? 0) > MOST_KEPT_BYTES;
    if (runner.isCandidate || runner.isEnding || isBloated) {
      runner.end(SHUT_DOWN);
      return;
    }
    runner.rest();
    this.#idle.set(runner, setTimeout(() => runner.end(SHUT_DOWN), this.#idleMs).unref());
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const runner of this.#all) runner.end(SHUT_DOWN);
    await Promise.all([...this.#all].map(({ gone }) => gone));
  }

  #takeIdle(): Runner | undefined {
    for (const [runner, timer] of this.#idle) {
      clearTimeout(timer);
      this.#idle.delete(runner);
      if (!runner.isEnding) return runner;
    }
    return undefined;
  }

  async #start(call: CallContext, language: CandidateLanguage): Promise<Runner> {
    const { store, limits, memory, walls } = call.environment;
    const { jail, jailProblem, engine } = walls();
    if (!jail)
      throw new GloveboxError("JAIL_MISSING", `Candidates run only in a jail, and there is none. ${jailProblem}`);
    this.#idleMs = limits.idleProcessMs;
    if (language === "python") this.#python ??= findPython(pythonOf(call.environment, call.plugin));
    const python = language === "python" ? await this.#python : undefined;
    const claim = helperClaim("program", call, limits.candidateMemoryMb);
    const lease = await call.waitForRoom(memory.take(claim, call.signal));
    let runner: Runner;
    try {
      const jails = python ? await pythonJails(jail, python, store, limits) : javascriptJails(jail, engine);
      runner = new Runner(jails, limits.programOutputBytes);
    } catch (error) {
      memory.release(lease);
      throw error;
    }
    const stop = () => runner.end(SHUT_DOWN);
    const leases = runner.children.map((watch, at) => {
      // The two jails start together, or not at all.
      const own = at === 0 ? lease : memory.grant({ ...claim, limitBytes: 0 });
      memory.occupy(own, { watch, idleSince: () => runner.idleSince, isEnding: () => runner.isEnding, stop });
      return own;
    });
    this.#all.add(runner);
    void runner.gone.then(() => {
      for (const each of leases) memory.release(each);
      this.#all.delete(runner);
    });
    if (this.#isClosed || call.signal.aborted) stop();
    call.signal.addEventListener("abort", stop);
    await runner.start(limits.candidateMemoryMb).finally(() => call.signal.removeEventListener("abort", stop));
    return runner;
  }
}
