import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { optionsOf, readOptions } from "../../src/formats/options.ts";
import { abortSignal, anything, callback } from "../../src/formats/shape.ts";
import type { LogLine } from "../../src/values/result.ts";
import { type Scope, scopeOf } from "../../src/values/scope.ts";
import { requireOperator } from "../authority/tenancy.ts";
import type { Calls } from "../calls/calls.ts";
import { observe } from "../calls/hooks.ts";
import { requireTrustFor } from "../evaluations/sealed.ts";
import type { PluginEntry } from "../registry/entries.ts";
import type { Registry } from "../registry/registry.ts";
import type { Services } from "../services/services.ts";
import type { RunRequest } from "../store/index.ts";
import { randomId } from "../store/part.ts";
import type { Presence } from "../store/presence.ts";
import { inTurns } from "../store/turns.ts";
import { abandonJobs, isFailedCancel } from "./abandon.ts";
import { checkRun } from "./check.ts";
import type { RunContext } from "./context.ts";
import { Control } from "./control.ts";
import { checkTargetFiles } from "./evaluations.ts";
import { RunInputs } from "./inputs.ts";
import { RunPlugins } from "./plugins.ts";
import { openJobs, RunRecord } from "./record.ts";
import { type Rulings, requireResumable, skipSteps, stopRun } from "./recovery.ts";
import { forEachStep, type RunReport, readReport, type StepProgress, type StepReport } from "./report.ts";
import { drive } from "./run.ts";
import { createRun, readSetup, type Setup, type StoredContract } from "./setup.ts";

interface DriveOptions {
  /** They add to the contract's plugins, or give authority to those with the same path or id. */
  plugins?: PluginEntry[];
  /** Cancels the run, for good. */
  signal?: AbortSignal;
  /** Pauses it. */
  pauseSignal?: AbortSignal;
  /** Told the run's id once it is stored, before its first step. */
  onStart?(runId: string): void;
  onProgress?(progress: StepProgress): void;
  /** Told of each step once it is stored. */
  onStep?(step: StepReport): void;
}

export interface RunOptions extends DriveOptions {
  /** Folders beside its own in which the contract may read. */
  allowPaths?: string[];
}

export interface ResumeOptions extends DriveOptions, Rulings {}

const DRIVE_OPTIONS = {
  ...{ plugins: anything.optional(), signal: abortSignal, pauseSignal: abortSignal },
  ...{ onStart: callback, onProgress: callback, onStep: callback },
};
const texts = z.array(z.string()).optional();
const RUN_OPTIONS = optionsOf({ ...DRIVE_OPTIONS, allowPaths: texts });
const RESUME_OPTIONS = optionsOf({ ...DRIVE_OPTIONS, rerun: texts, skip: texts });

/** Starts, resumes and stops runs. */
export class Runner {
  readonly #services: Services;
  readonly #registry: Registry;
  readonly #calls: Calls;
  readonly #active = new Map<Control, Promise<unknown>>();
  #isClosed = false;

  constructor(services: Services, registry: Registry, calls: Calls) {
    this.#services = services;
    this.#registry = registry;
    this.#calls = calls;
  }

  /** Throws if the contract cannot start. Once it has, every outcome is a report. */
  async run(file: string, options: RunOptions): Promise<RunReport> {
    readOptions(RUN_OPTIONS, options, "run()");
    const { environment } = this.#services;
    requireOperator(environment.store, "run a contract");
    const scope = scopeOf({ runId: randomId() });
    return this.#drive(scope, options, async (plugins, control, driver) => {
      const inputs = new RunInputs();
      try {
        const [contract, privacy] = await checkRun(environment, file, options, plugins, inputs);
        await this.#startPlugins(contract, plugins, scope, control);
        await control.fly(({ controller }) =>
          checkTargetFiles(this.#calls.sealed, contract, inputs, plugins, controller.signal),
        );
        return await createRun(environment, scope, contract, privacy, inputs, plugins, driver);
      } catch (error) {
        await this.#services.eraseStores({ runId: scope.runId });
        throw error;
      } finally {
        await inputs.discard();
      }
    });
  }

  /** Throws, and leaves the run as it was, if it cannot go on. */
  async resume(runId: string, options: ResumeOptions): Promise<RunReport> {
    readOptions(RESUME_OPTIONS, options, "runs.resume()");
    const { store } = this.#services.environment;
    const run = store.runs.get(runId);
    requireResumable(store, run, options);
    const scope = scopeOf({ runId });
    return this.#drive(scope, options, async (plugins, control, driver) => {
      const setup = readSetup(store, runId);
      await plugins.restore(setup.plugins, run.startedAt, store, options.plugins ?? []);
      await this.#startPlugins(setup.contract, plugins, scope, control);
      await store.write(() => {
        // Asked again under the lock, since another process may have been quicker.
        requireResumable(store, store.runs.get(runId), options);
        store.runs.update(runId, { status: "running" }, driver);
      });
      return setup;
    });
  }

  /** Works on any process's run, and settles once it has stopped. Throws if it has, but a job of it could not be cancelled. */
  async stop(runId: string, request: RunRequest): Promise<void> {
    const { store } = this.#services.environment;
    // A driver cancels its own jobs.
    const hasDriver = store.runs.get(runId).status === "running";
    const jobs = hasDriver ? [] : openJobs(store, runId);
    const { endedAt, startedAt } = await stopRun(store, runId, request);
    if (endedAt === undefined) return;
    const failures: LogLine[] = [];
    if (hasDriver)
      await forEachStep(store, runId, ({ result }) => failures.push(...result.logs.filter(isFailedCancel)));
    if (jobs.length > 0) {
      const plugins = new RunPlugins(this.#registry);
      const executors = readSetup(store, runId).plugins.filter(({ id }) =>
        jobs.some(({ executor }) => executor === id),
      );
      // The run is cancelled whether or not its executors can still be loaded.
      await plugins.restore(executors, startedAt, store, []).catch(() => {});
      failures.push(...(await abandonJobs(this.#calls.invoker, plugins, scopeOf({ runId }), jobs)));
      await plugins.close();
    }
    await this.#services.eraseStores({ runId });
    if (failures.length === 0) return;
    const causes = new Set(failures.map(({ plugin, message }) => `${plugin}: ${message}`));
    const problem = `The run ${runId} has ended, but ${failures.length} of its jobs could not be cancelled`;
    throw new GloveboxError(
      "UNAVAILABLE",
      [`${problem}. Cancel what is left with the scheduler's own command.`, ...causes].join("\n"),
    );
  }

  /** Leaves every run paused. */
  async close(): Promise<void> {
    this.#isClosed = true;
    for (const control of this.#active.keys()) control.ask("close");
    await Promise.allSettled(this.#active.values());
  }

  /** `claim` hands the run to `driver`. */
  async #drive(
    scope: Scope,
    options: ResumeOptions,
    claim: (plugins: RunPlugins, control: Control, driver: Presence) => Promise<Setup>,
  ): Promise<RunReport> {
    if (this.#isClosed) throw new GloveboxError("UNAVAILABLE", "The kernel is closed.");
    const { store } = this.#services.environment;
    const control = new Control();
    const listening = new AbortController();
    for (const [stop, signal] of [
      ["cancel", options.signal],
      ["pause", options.pauseSignal],
    ] as const) {
      signal?.addEventListener("abort", () => control.ask(stop), { signal: listening.signal });
      if (signal?.aborted) control.ask(stop);
    }
    const driver = store.runs.newDriver();
    const driving = (async () => {
      const plugins = new RunPlugins(this.#registry);
      let hasEnded = false;
      try {
        const setup = await claim(plugins, control, driver);
        const run = this.#context(scope, setup, plugins, control, options);
        await inTurns(run.record.read());
        await store.write(() => {
          run.record.takeOver();
          skipSteps(run.record, options.skip ?? []);
        });
        void observe("runs", () => options.onStart?.(scope.runId));
        hasEnded = (await drive(run)) !== "paused";
        return await readReport(store, scope.runId);
      } finally {
        await plugins.close();
        if (hasEnded) await this.#services.eraseStores({ runId: scope.runId });
      }
    })();
    this.#active.set(control, driving);
    return driving.finally(() => {
      listening.abort();
      this.#active.delete(control);
      driver.close(false);
    });
  }

  #context(scope: Scope, setup: Setup, plugins: RunPlugins, control: Control, options: DriveOptions): RunContext {
    const { store, limits } = this.#services.environment;
    const { onStep, onProgress } = options;
    const record = new RunRecord(store, store.runs.get(scope.runId), setup.contract, this.#services.environment.limits);
    const listener: RunContext["listener"] = {
      step: (step) => void (onStep && observe("steps", () => onStep(structuredClone(step)))),
      progress: (progress) => void (onProgress && observe("progress", () => onProgress(progress))),
    };
    return { store, limits, scope, setup, plugins, record, control, calls: this.#calls, listener };
  }

  async #startPlugins(contract: StoredContract, plugins: RunPlugins, scope: Scope, control: Control): Promise<void> {
    const readied = await Promise.all(plugins.used.map((plugin) => plugin.prepare()));
    for (const ready of readied) this.#calls.requireAvailable(ready, plugins);
    const names = [
      ...Object.values(contract.evaluations).map(({ evaluator }) => evaluator),
      ...contract.steps.map(({ capability }) => capability),
    ];
    for (const { plugin, capability, kind } of new Set(names.map((name) => plugins.resolve(name)))) {
      if (kind === "evaluation" || kind === "generation")
        requireTrustFor(capability, (await plugin.prepare()).authority);
    }
    const unproven = plugins.used.filter(({ spec }) => spec.origin !== "builtin");
    await control.fly(({ controller }) =>
      Promise.all(unproven.map((plugin) => this.#calls.invoker.start(plugin, scope, controller.signal))),
    );
  }
}
