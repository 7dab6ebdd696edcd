import { KiB, type Limits } from "../../src/limits.ts";
import type { PluginProcess } from "./process.ts";

/** The share of a core above which a process with no call counts as running something. */
const BUSY_SHARE = 0.1;
/** Collecting garbage and compiling go on for a moment after a call, so one sample is not enough. */
const STRIKES = 3;
/** A server was not written for these rules: it may warm a cache, or log now and then. */
const LASTING = { strikes: 20, chatterBytes: 16 * KiB };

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
  readonly #kept = new Set<{ scopeKey: string; tenantId: string | undefined }>();

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  keepAlive(scopeKey: string, tenantId: string | undefined): () => void {
    const hold = { scopeKey, tenantId };
    this.#kept.add(hold);
    return () => void this.#kept.delete(hold);
  }

  check(process: PluginProcess, now: number): void {
    const last = this.#samples.get(process);
    this.#samples.delete(process);
    if (process.endIfStale() || !process.idle || process.starting) return;
    const { lastSent } = process.inFlight;
    const cpuMs = process.confined.cpuMs() ?? 0;
    const wasIdle = last?.lastSent === lastSent;
    const { bytesRead, isLasting } = process;
    const chatterBytes = isLasting ? LASTING.chatterBytes : 0;
    // One that floods its pipe mostly waits, and it is the kernel's CPU that is used.
    const isRunning =
      wasIdle && (cpuMs - last.cpuMs > BUSY_SHARE * (now - last.at) || bytesRead > last.bytesRead + chatterBytes);
    const strikes = isRunning ? last.strikes + 1 : 0;
    this.#samples.set(process, { at: now, cpuMs, bytesRead, lastSent, strikes });

    if (strikes >= (isLasting ? LASTING.strikes : STRIKES)) process.kill("it kept running between calls");
    else if (this.#isUnwanted(process, now)) void process.stop("it had no call for long");
    else if (wasIdle && strikes === 0) process.confined.setBusy(false);
  }

  #isUnwanted({ isLasting, lastUsedAt, scopeKey, tenantId }: PluginProcess, now: number): boolean {
    if (now - lastUsedAt <= this.#limits[isLasting ? "idleServerMs" : "idleProcessMs"]) return false;
    return !isLasting || ![...this.#kept].some((hold) => hold.scopeKey === scopeKey && hold.tenantId === tenantId);
  }
}
