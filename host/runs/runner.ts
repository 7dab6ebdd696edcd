import { realpathSync } from "node:fs";
import { dirname } from "node:path";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import { type Contract, parseContract } from "../../src/formats/contract.ts";
import { refuseUnknownKeys } from "../../src/formats/options.ts";
import type { Limits } from "../../src/limits.ts";
import type { Producer } from "../../src/values/artifact.ts";
import { type Scope, scopeOf } from "../../src/values/scope.ts";
import { requireTrust } from "../authority/guard.ts";
import { requireAvailable } from "../calls/authorise.ts";
import type { Calls } from "../calls/calls.ts";
import { type Hooks, observe } from "../calls/hooks.ts";
import type { PluginEntry } from "../registry/entries.ts";
import type { LoadedPlugin } from "../registry/plugin.ts";
import type { Registry } from "../registry/registry.ts";
import type { Services } from "../services/services.ts";
import { readDocument } from "../store/documents.ts";
import { randomId } from "../store/part.ts";
import { Cast } from "./cast.ts";
import { checkExposure } from "./exposure.ts";
import { RunInputs } from "./inputs.ts";
import { ContractPaths } from "./paths.ts";
import { type Plan, planRun } from "./plan.ts";
import { type RunReport, readReport, type StepReport } from "./report.ts";
import { Run } from "./run.ts";

export interface RunOptions {
  /** They add to the contract's plugins, or give authority to those with the same path or id. */
  plugins?: PluginEntry[];
  /** Folders beside its own in which the contract may read. */
  allowPaths?: string[];
  signal?: AbortSignal;
  /** Told of each step once it is stored. */
  onStep?(step: StepReport): void;
}

/** Checks contracts, and starts their runs. */
export class Runner {
  readonly #services: Services;
  readonly #registry: Registry;
  readonly #calls: Calls;
  readonly #hooks: Hooks;
  readonly #closing = new AbortController();
  readonly #active = new Set<Promise<unknown>>();

  constructor(services: Services, registry: Registry, calls: Calls, hooks: Hooks) {
    this.#services = services;
    this.#registry = registry;
    this.#calls = calls;
    this.#hooks = hooks;
  }

  /** Throws if the contract cannot start. Once it has, every outcome is a report. */
  async run(file: string, options: RunOptions): Promise<RunReport> {
    refuseUnknownKeys(options, ["plugins", "allowPaths", "signal", "onStep"], "The options of run()");
    const running = this.#run(file, options);
    this.#active.add(running);
    try {
      return await running;
    } finally {
      this.#active.delete(running);
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.allSettled(this.#active);
  }

  async #run(file: string, { plugins = [], allowPaths = [], signal: given, onStep }: RunOptions): Promise<RunReport> {
    const { store, limits } = this.#services.environment;
    const signal = given ? AbortSignal.any([given, this.#closing.signal]) : this.#closing.signal;
    const contract = await readContract(file, limits);
    const { source } = contract;
    const paths = new ContractPaths(
      source,
      realpathSync(dirname(file)),
      allowPaths.map(allowed),
      realpathSync(store.dataDir),
    );
    const scope = scopeOf({ runId: randomId() });
    const cast = new Cast(this.#registry);
    const inputs = new RunInputs();
    try {
      await cast.load(contract, paths, plugins);
      const plan = planRun(contract, cast);
      await inputs.read(contract, paths, store.content, limits);
      const used = pluginsOf(plan, cast);
      await checkExposure(source, inputs.allTargets, used);
      source.throwProblems();
      store.closedFiles.add(inputs.allTargets.map(({ path }) => path));
      const producers = await this.#startPlugins(used, plan, cast, scope, signal);

      const run = new Run(store, this.#calls, { contract, scope, cast, plan, inputs, producers });
      await run.drive(signal, (step) => void observe("steps", () => onStep?.(structuredClone(step))));
      return readReport(store, scope.runId);
    } finally {
      await Promise.all([inputs.discard(), cast.close()]);
      await this.#services.eraseStores({ runId: scope.runId });
    }
  }

  async #startPlugins(
    used: LoadedPlugin[],
    plan: Plan,
    cast: Cast,
    scope: Scope,
    signal: AbortSignal,
  ): Promise<Producer[]> {
    const readied = await Promise.all(used.map((plugin) => plugin.prepare()));
    for (const ready of readied) requireAvailable(ready, cast, this.#hooks, this.#services.environment.walls());
    for (const { plugin } of plan.evaluators.values()) {
      requireTrust((await plugin.prepare()).authority, "see an evaluation's targets");
    }
    const unproven = used.filter(({ spec }) => spec.origin !== "builtin");
    await Promise.all(unproven.map((plugin) => this.#calls.sandbox.start(plugin, scope, signal)));
    return readied.map(({ producer }) => producer);
  }
}

async function readContract(file: string, limits: Limits): Promise<Contract> {
  return parseContract(await readDocument(file, "INVALID_CONTRACT", limits), file, limits);
}

function pluginsOf({ steps, evaluators }: Plan, cast: Cast): LoadedPlugin[] {
  return [...new Set([...cast.own, ...[...steps.values(), ...evaluators.values()].map(({ plugin }) => plugin)])];
}

function allowed(path: string): string {
  try {
    return realpathSync(path);
  } catch (error) {
    throw new GloveboxError("INVALID_INPUT", `The allowed path ${path} cannot be found: ${messageOf(error)}`);
  }
}
