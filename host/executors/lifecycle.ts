// Takes a job through its executor's methods, each in a call of its own.
import { setTimeout as sleep } from "node:timers/promises";
import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { readReportedUsage } from "../../src/formats/result.ts";
import { describeValue, quote } from "../../src/formats/wording.ts";
import type { Job, JobRequest } from "../../src/sdk/executor.ts";
import { isObject, type Json } from "../../src/values/json.ts";
import type { JobFolder } from "./folder.ts";
import { awaitOutcome, forbidLaunch, haltLaunch, hasOutcome, LOOK_MS, launchOf } from "./launcher.ts";

/** Polls start this far apart, and slow down as the job ages: a scheduler serves a whole cluster. */
const [FIRST_POLL_MS, FIRST_LAUNCHED_POLL_MS, SLOWEST_POLL_MS] = [100, 2_000, 30_000];
/** How long a shared disk may take to show what a node has written. It is NFS's default. */
const DISK_LAG_MS = 60_000;
/** A call that fails with one of these says nothing about the job, so it is retried. */
const TRANSIENT_CODES = ["TIMEOUT", "CRASHED", "MEMORY_LIMIT", "PLUGIN_THREW"];
const TRIES = 4;

/** One call to the executor. It gives the method's value, or throws. */
export type Ask = (request: JobRequest, options?: { signal?: AbortSignal; timeoutMs?: number }) => Promise<unknown>;

/** What is stored of a job. With no handle, `submit` may or may not have got through. */
export interface Saved {
  /** The executor's plugin id. */
  executor: string;
  /** Safe to use as a file name, or as a job name in a scheduler. */
  key: string;
  job: Job;
  /** The granted folders that its launcher shows it. */
  folders: string[];
  handle?: Json;
}

/** A job that an executor has handed to a scheduler. */
export class Submission {
  readonly #ask: Ask;
  readonly #folder: JobFolder;
  #saved: Saved;

  constructor(ask: Ask, folder: JobFolder, saved: Saved) {
    this.#ask = ask;
    this.#folder = folder;
    this.#saved = saved;
  }

  /** A queued script cannot be changed, so revoking a folder that it mounts cancels the job. */
  requireFolders(granted: string[]): void {
    const { executor, folders } = this.#saved;
    const revoked = folders.find((folder) => !granted.includes(folder));
    if (revoked === undefined) return;
    const problem = `The job was cancelled: ${executor} no longer has file_read for ${quote(revoked)}`;
    throw new GloveboxError("PERMISSION_DENIED", `${problem}, which the job was given. Start a new job.`);
  }

  /** The signal only stops further tries: one that is cut short could lose the handle of a job that got through. */
  async submit(save: (saved: Saved) => Promise<void>, signal: AbortSignal): Promise<void> {
    if (this.#saved.handle !== undefined) return;
    await withRetries(() => this.#submitOnce(), signal);
    await save(this.#saved);
  }

  async #submitOnce(): Promise<void> {
    const { job, key } = this.#saved;
    const handle = await this.#ask({ method: "submit", job: { ...job, launch: launchOf(this.#folder) }, key });
    this.#saved = { ...this.#saved, handle: handle as Json };
  }

  /** `check` comes before each poll, and may throw. */
  async wait(signal: AbortSignal, check: () => void): Promise<void> {
    const began = performance.now();
    const least = launchOf(this.#folder) ? FIRST_LAUNCHED_POLL_MS : FIRST_POLL_MS;
    for (let recordedAt: number | undefined; ; ) {
      check();
      const state = await this.#askWithRetries("poll", signal);
      if (state === "done") return;
      if (state !== "pending" && state !== "running") {
        const problem = `poll() must return "pending", "running" or "done", not ${describeValue(state)}.`;
        throw new GloveboxError("INVALID_RESULT", problem);
      }
      const now = performance.now();
      const pause = Math.max(recordedAt ? LOOK_MS : least, (now - (recordedAt ?? began)) / 10);
      for (const until = now + Math.min(pause, SLOWEST_POLL_MS); performance.now() < until; ) {
        await sleep(Math.min(pause, LOOK_MS), undefined, { signal });
        if (recordedAt || !(await hasOutcome(this.#folder))) continue;
        recordedAt = performance.now();
        break;
      }
    }
  }

  async collect(signal: AbortSignal): Promise<{ said: unknown; usage: Record<string, number> }> {
    const said = await this.#askWithRetries("collectOutputs", signal);
    const isExplained = isObject(said) && ["exitCode", "error", "exceeded"].some((key) => key in said);
    if (launchOf(this.#folder)) await awaitOutcome(this.#folder, isExplained ? 0 : DISK_LAG_MS, signal);
    return {
      said,
      usage: readReportedUsage((await this.#askWithRetries("collectUsage", signal)) ?? undefined, "collectUsage()"),
    };
  }

  /** A launched job stops even if its executor can no longer be called. */
  async cancel(): Promise<string | undefined> {
    const hadStarted = launchOf(this.#folder) && (await forbidLaunch(this.#folder));
    // Only `submit` can find a job whose handle was never stored.
    if (this.#saved.handle === undefined) await this.#submitOnce().catch(() => {});
    const problem = await this.#tryToAsk("cancel");
    if (hadStarted) await haltLaunch(this.#folder);
    return problem;
  }

  cleanup(): Promise<string | undefined> {
    return this.#tryToAsk("cleanup");
  }

  /** Gives what went wrong, if anything: a failure here must not hide how the job ended. */
  async #tryToAsk(method: "cancel" | "cleanup"): Promise<string | undefined> {
    const { handle } = this.#saved;
    if (handle === undefined) return undefined;
    return this.#ask({ method, handle }).then(
      () => undefined,
      (error) => `${method}() failed: ${errorInfo(error).message}`,
    );
  }

  #askWithRetries(method: "poll" | "collectOutputs" | "collectUsage", signal: AbortSignal): Promise<unknown> {
    return withRetries(() => this.#ask({ method, handle: this.#saved.handle ?? null }, { signal }), signal);
  }
}

async function withRetries<T>(call: () => Promise<T>, signal: AbortSignal): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await call();
    } catch (error) {
      if (tries === TRIES || !TRANSIENT_CODES.includes(errorInfo(error).code)) throw error;
      await sleep(FIRST_POLL_MS * 3 ** tries, undefined, { signal });
    }
  }
}
