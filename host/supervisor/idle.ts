import type { Limits } from "../../src/limits.ts";
import type { PluginProcess } from "./process.ts";

/** The share of a core above which a process with no call counts as running something. */
const BUSY_SHARE = 0.1;
/** Collecting garbage and compiling go on for a moment after a call, so one sample is not enough. */
const STRIKES = 3;

interface Sample {
  at: number;
  cpuMs: number;
  bytesRead: number;
  lastSent: number;
  strikes: number;
}

/** Ends processes that have had no call for long, and those that use the CPU or talk without one. */
export class IdleWatch {
  readonly #limits: Limits;
  readonly #samples = new WeakMap<PluginProcess, Sample>();

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  check(process: PluginProcess, now: number): void {
    const last = this.#samples.get(process);
    this.#samples.delete(process);
    if (!process.idle || process.starting) return;
    const { lastSent } = process.inFlight;
    const cpuMs = process.confined.cpuMs() ?? 0;
    const wasIdle = last?.lastSent === lastSent;
    const { bytesRead } = process;
    // One that floods its pipe mostly waits, and it is the kernel's CPU that is used.
    const isRunning = wasIdle && (cpuMs - last.cpuMs > BUSY_SHARE * (now - last.at) || bytesRead > last.bytesRead);
    const strikes = isRunning ? last.strikes + 1 : 0;
    this.#samples.set(process, { at: now, cpuMs, bytesRead, lastSent, strikes });

    if (strikes >= STRIKES) process.kill("it kept running between calls");
    else if (now - process.lastUsedAt > this.#limits.idleProcessMs) void process.stop();
    else if (wasIdle && strikes === 0) process.confined.setBusy(false);
  }
}
