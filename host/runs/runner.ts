import { GloveboxError } from "../../src/errors.ts";
import { refuseUnknownKeys } from "../../src/formats/options.ts";
import { type Scope, scopeOf } from "../../src/values/scope.ts";
import { requireTrust } from "../authority/guard.ts";
import { requireAvailable } from "../calls/authorise.ts";
import type { Calls } from "../calls/calls.ts";
import { type Hooks, observe } from "../calls/hooks.ts";
import type { SealedCalls } from "../evaluations/sealed.ts";
import type { PluginEntry } from "../registry/entries.ts";
import type { Registry } from "../registry/registry.ts";
import type { Services } from "../services/services.ts";
import type { RunRequest } from "../store/index.ts";
import { randomId } from "../store/part.ts";
import { Book } from "./book.ts";
import { Cast } from "./cast.ts";
import { checkRun } from "./check.ts";
import { Control } from "./control.ts";
import { checkTargetFiles } from "./evaluations.ts";
import { RunInputs } from "./inputs.ts";
import { abandonJobs, openJobs } from "./perform.ts";
import { type Rulings, requireResumable, skipSteps, stopRun } from "./recovery.ts";
import { type RunReport, readReport, type StepProgress, type StepReport } from "./report.ts";
import { drive, type RunContext } from "./run.ts";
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

const DRIVE_OPTIONS = ["plugins", "signal", "pauseSignal", "onStart", "onProgress", "onStep"];

/** Starts, resumes and stops runs. */
export class Runner {
  readonly #services: Services;
  readonly #registry: Registry;
  readonly #calls: Calls;
  readonly #sealed: SealedCalls;
  readonly #hooks: Hooks;
  readonly #active = new Map<Control, Promise<unknown>>();
  #isClosed = false;

  constructor(services: Services, registry: Registry, calls: Calls, sealed: SealedCalls, hooks: Hooks) {
    this.#services = services;
    this.#registry = registry;
    this.#calls = calls;
    this.#sealed = sealed;
    this.#hooks = hooks;
  }

  /** Throws if the contract cannot start. Once it has, every outcome is a report. */
  async run(file: string, options: RunOptions): Promise<RunReport> {
    refuseUnknownKeys(options, [...DRIVE_OPTIONS, "allowPaths"], "The options of run()");
    const { environment } = this.#services;
    const scope = scopeOf({ runId: randomId() });
    return this.#drive(scope, options, async (cast, control) => {
      const inputs = new RunInputs();
      try {
        const [contract, privacy] = await checkRun(environment, file, options, cast, inputs);
        await this.#startPlugins(contract, cast, scope, control);
        await control.fly(({ controller }) =>
          checkTargetFiles(this.#sealed, contract, inputs, cast, controller.signal),
        );
        return await createRun(environment, scope, contract, privacy, inputs, cast);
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
    refuseUnknownKeys(options, [...DRIVE_OPTIONS, "rerun", "skip"], "The options of resume()");
    const { store } = this.#services.environment;
    const run = store.runs.get(runId);
    requireResumable(store, run, options);
    const scope = scopeOf({ runId });
    return this.#drive(scope, options, async (cast, control) => {
      const setup = readSetup(store, runId);
      await cast.restore(setup.plugins, run.startedAt, store, options.plugins ?? []);
      await this.#startPlugins(setup.contract, cast, scope, control);
      store.transaction(() => {
        // Asked again under the lock, since another process may have been quicker.
        requireResumable(store, store.runs.get(runId), options);
        store.runs.update(runId, { status: "running" });
      });
      return setup;
    });
  }

  /** Works on any process's run, and settles once it has stopped. */
  async stop(runId: string, request: RunRequest): Promise<void> {
    const { store } = this.#services.environment;
    // A driver cancels its own jobs.
    const jobs = store.runs.get(runId).status === "running" ? [] : openJobs(store, runId);
    const { endedAt, startedAt } = await stopRun(store, runId, request);
    if (endedAt === undefined) return;
    if (jobs.length > 0) {
      const cast = new Cast(this.#registry);
      const executors = readSetup(store, runId).plugins.filter(({ id }) =>
        jobs.some(({ executor }) => executor === id),
      );
      // The run is cancelled whether or not its executors can still be loaded.
      await cast.restore(executors, startedAt, store, []).catch(() => {});
      await abandonJobs(this.#calls.sandbox, cast, scopeOf({ runId }), jobs);
      await cast.close();
    }
    await this.#services.eraseStores({ runId });
  }

  /** Leaves every run paused. */
  async close(): Promise<void> {
    this.#isClosed = true;
    for (const control of this.#active.keys()) control.ask("close");
    await Promise.allSettled(this.#active.values());
  }

  /** `claim` makes this process the run's driver. */
  async #drive(
    scope: Scope,
    options: ResumeOptions,
    claim: (cast: Cast, control: Control) => Promise<Setup>,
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
    const driving = (async () => {
      const cast = new Cast(this.#registry);
      let hasEnded = false;
      try {
        const run = this.#context(scope, await claim(cast, control), cast, control, options);
        skipSteps(run.book, options.skip ?? []);
        void observe("runs", () => options.onStart?.(scope.runId));
        hasEnded = (await drive(run)) !== "paused";
        return readReport(store, scope.runId);
      } finally {
        await cast.close();
        if (hasEnded) await this.#services.eraseStores({ runId: scope.runId });
      }
    })();
    this.#active.set(control, driving);
    return driving.finally(() => {
      listening.abort();
      this.#active.delete(control);
    });
  }

  #context(scope: Scope, setup: Setup, cast: Cast, control: Control, { onStep, onProgress }: DriveOptions): RunContext {
    const { store, limits } = this.#services.environment;
    const book = new Book(store, store.runs.get(scope.runId), setup.contract);
    return {
      ...{ store, limits, scope, setup, cast, book, control, calls: this.#calls, opener: this.#registry.opener },
      sealed: this.#sealed,
      meter: {
        limits: (name) => book.ledger.limits(name),
        requireLeft: (name) => book.ledger.requireLeft(name),
        charge(name, amount) {
          book.ledger.charge(name, amount);
          book.save();
        },
      },
      tell: {
        step: (step) => void (onStep && observe("steps", () => onStep(structuredClone(step)))),
        progress: (progress) => void (onProgress && observe("progress", () => onProgress(progress))),
      },
    };
  }

  async #startPlugins(contract: StoredContract, cast: Cast, scope: Scope, control: Control): Promise<void> {
    const readied = await Promise.all(cast.used.map((plugin) => plugin.prepare()));
    for (const ready of readied) requireAvailable(ready, cast, this.#hooks, this.#services.environment.walls());
    const names = [
      ...Object.values(contract.evaluations).map(({ evaluator }) => evaluator),
      ...contract.steps.map(({ capability }) => capability),
    ];
    for (const { plugin, capability, isEvaluator } of new Set(names.map((name) => cast.resolve(name)))) {
      if (!isEvaluator && !capability.generatesTargets) continue;
      requireTrust(
        (await plugin.prepare()).authority,
        isEvaluator ? "see an evaluation's targets" : "make hidden answers",
      );
    }
    const unproven = cast.used.filter(({ spec }) => spec.origin !== "builtin");
    await control.fly(({ controller }) =>
      Promise.all(unproven.map((plugin) => this.#calls.sandbox.start(plugin, scope, controller.signal))),
    );
  }
}
