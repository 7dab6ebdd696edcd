import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import * as z from "zod";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import { type Config, configuredPython, parseConfig } from "../../src/formats/config.ts";
import { resolveLimits } from "../../src/formats/limits.ts";
import { LLM_OPTIONS, type LlmOptions } from "../../src/formats/llm.ts";
import { optionalFlag, optionalText, optionsOf, readOptions } from "../../src/formats/options.ts";
import { DEFAULT_LIMITS, type Limits } from "../../src/limits.ts";
import { isObject } from "../../src/values/json.ts";
import { withTotalMemory } from "../budget/memory.ts";
import { Calls } from "../calls/calls.ts";
import { Hooks, pluginEvent } from "../calls/hooks.ts";
import { Telemetry } from "../calls/telemetry.ts";
import { Places } from "../evaluations/places.ts";
import { SealedCalls } from "../evaluations/sealed.ts";
import { Invoker } from "../invoke/invoke.ts";
import { findWalls, launch, pythonChoice, type Walls } from "../jail/index.ts";
import { Opener, type PluginEntry } from "../registry/entries.ts";
import type { Log } from "../registry/plugin.ts";
import { Registry } from "../registry/registry.ts";
import { SchemaChecks } from "../registry/schemas/index.ts";
import { Runner } from "../runs/runner.ts";
import { launchOptions } from "../runtimes/index.ts";
import type { ApiFunction, ServiceEnvironment } from "../services/context.ts";
import { Services } from "../services/services.ts";
import { readDocument } from "../store/files.ts";
import { Store } from "../store/index.ts";
import { defaultDataDir } from "../store/layout.ts";
import { Supervisor } from "../supervisor/index.ts";

export interface KernelOptions {
  /** Default: `GLOVEBOX_DATA_DIR`, or else the user's data folder. */
  dataDir?: string;
  plugins?: PluginEntry[];
  /** `false` grants each plugin exactly what it declares. Default: `true`. */
  safeMode?: boolean;
  limits?: Partial<Limits>;
  /** The model behind `ctx.llm`. Default: `llm` in the data folder's `config.yaml`. */
  llm?: LlmOptions;
  /** The functions behind `ctx.api`, by name. */
  api?: Record<string, ApiFunction>;
  /** For Python plugins: an interpreter, or the folder of a virtualenv or conda environment. Default: `python` in `config.yaml`. */
  python?: string;
  /** `false` opens a kernel that can read and manage the data folder, but runs no plugin and needs no engine. */
  engine?: boolean;
}

const OPTIONS = optionsOf({
  dataDir: optionalText,
  plugins: z.unknown().optional(),
  safeMode: optionalFlag,
  limits: z.unknown().optional(),
  llm: LLM_OPTIONS.optional(),
  api: z
    .custom(
      (api) => isObject(api) && Object.values(api).every((each) => typeof each === "function"),
      "must be an object of functions: name → (args, who) => result.",
    )
    .optional(),
  python: optionalText,
  engine: optionalFlag,
});

/** What the operator and every tenant have one of together. */
interface Shared
  extends Pick<ServiceEnvironment, "limits" | "walls" | "python" | "llm" | "api" | "proxy" | "transfers"> {
  hooks: Hooks;
  supervisor: Supervisor;
  schemas: SchemaChecks;
  telemetry: Telemetry;
  places: Places;
}

function share(dataDir: string, options: KernelOptions, config: Config, found: Walls | undefined): Shared {
  const limits = withTotalMemory(resolveLimits(config.limits, options.limits));
  const api = new Map(Object.entries(options.api ?? {}).map(([name, run]) => [name, run.bind(options.api)]));
  const walls = (): Walls => {
    if (found) return found;
    throw new GloveboxError("ENGINE_MISSING", "This kernel was opened with engine: false, so it runs no plugin.");
  };
  const python = {
    chosen: options.python ? pythonChoice(options.python) : undefined,
    configured: configuredPython(config, dataDir),
  };
  const supervisor = new Supervisor(
    (runtime, onListener) => launch(walls(), { ...launchOptions(runtime, walls()), onListener }),
    limits,
  );
  const schemas = new SchemaChecks(walls, limits);
  const network: Pick<Shared, "proxy" | "transfers"> = { proxy: config.proxy, transfers: new Set() };
  return {
    limits,
    hooks: new Hooks(),
    telemetry: new Telemetry(supervisor),
    places: new Places(),
    supervisor,
    schemas,
    walls,
    python,
    llm: options.llm ?? config.llm,
    api,
    ...network,
  };
}

/** The kernel's parts, wired together on one store: the operator's, or a tenant's. */
export class Core {
  readonly limits: Limits;
  readonly store: Store;
  readonly hooks: Hooks;
  readonly supervisor: Supervisor;
  readonly registry: Registry;
  readonly services: Services;
  readonly sealed: SealedCalls;
  readonly calls: Calls;
  readonly runner: Runner;
  readonly #shared: Shared;
  #isOpen = false;
  #closing: Promise<void> | undefined;

  static async open(options: KernelOptions): Promise<Core> {
    const { llm } = readOptions(OPTIONS, options, "Kernel.open()");
    const dataDir = resolve(options.dataDir ?? defaultDataDir());
    const config = await readConfig(dataDir);
    const walls = options.engine === false ? undefined : await findWalls();
    const shared = share(dataDir, { ...options, llm }, config, walls);
    const core = new Core(await Store.open(dataDir, shared.limits), shared, options.safeMode !== false);
    try {
      if (walls) core.supervisor.prepareSpare();
      await core.#erasePassing("stranded");
      await core.registry.open(options.plugins ?? []);
      core.#isOpen = true;
    } catch (error) {
      await core.close();
      throw error;
    }
    return core;
  }

  private constructor(store: Store, shared: Shared, safeMode: boolean) {
    const { limits, hooks, supervisor, schemas, walls, python, llm, api, proxy, transfers } = shared;
    const tenantId = store.tenant?.id ?? "";
    const log: Log = (line, { digest, traceId, userId }) => {
      const { plugin: pluginId, level, message } = line;
      // What the operator's plugin says outside a call is for the operator.
      const isTenants = tenantId && (line.call !== null || this.registry.isOwn(pluginId));
      if (isTenants) store.tenantLog.add({ pluginId, level, message, userId, traceId });
      void hooks.emit("plugin.log", { ...line, tenantId, digest, traceId: traceId ?? "" });
    };
    const opener = new Opener({ store, limits, supervisor, schemas, log }, safeMode);
    this.#shared = shared;
    this.limits = limits;
    this.hooks = hooks;
    this.store = store;
    this.supervisor = supervisor;
    this.registry = new Registry(store, opener, (change, plugin) => {
      if (this.#isOpen) void hooks.emit(`plugin.${change}`, pluginEvent(plugin, tenantId));
    });
    const { memory, parents } = supervisor;
    this.services = new Services({ store, limits, memory, parents, walls, python, llm, api, proxy, transfers });
    const invoker = new Invoker(this.services, supervisor, log);
    this.sealed = new SealedCalls(invoker, supervisor, shared.places);
    this.calls = new Calls(invoker, this.sealed, hooks, shared.telemetry);
    this.runner = new Runner(this.services, this.registry, this.calls);
  }

  /** Gives `undefined` if its store cannot be opened without waiting. */
  tryOpenTenant(id: string): Core | undefined {
    const store = this.store.tryOpenTenant(id);
    // `safeMode: false` is about the operator's own plugins.
    const core = store && new Core(store, this.#shared, true);
    try {
      core?.registry.openUnder(this.registry);
    } catch (error) {
      void store?.close();
      throw error;
    }
    if (core) core.#isOpen = true;
    return core;
  }

  /** Loads what a server's first call would otherwise wait for, before the server's own start could begin. */
  async warmForServers(): Promise<void> {
    const server = this.registry.names.plugins.find(({ manifest }) => manifest.server);
    if (!server) return;
    await Promise.all([this.calls.invoker.loadDriver(server.manifest.runtime), this.#shared.schemas.warm()]);
    if (!this.isClosing && !server.isClosing) await server.prepare();
  }

  get isClosing(): boolean {
    return this.#closing !== undefined;
  }

  /** Cancels what is in flight, runs every `stop()`, and only then closes the store. */
  close(): Promise<void> {
    this.#closing ??= (async () => {
      const { supervisor, schemas } = this.#shared;
      const { tenant } = this.store;
      await Promise.all([
        this.runner.close(),
        this.calls.close(),
        ...(tenant ? [supervisor.closeTenant(tenant)] : [schemas.close(), supervisor.close()]),
      ]);
      if (!tenant) this.#shared.telemetry.close();
      await this.services.close();
      await this.#erasePassing("own");
      await this.store.close();
    })();
    return this.#closing;
  }

  /** A failure must not keep a kernel from opening or closing. The stores stay listed, so the next one tries again. */
  async #erasePassing(whose: "own" | "stranded"): Promise<void> {
    try {
      await this.services.erasePassing(this.store.passingStores[whose]());
    } catch (error) {
      process.emitWarning(
        `The stores of a plugin that is gone were not erased: ${messageOf(error)}`,
        "GloveboxWarning",
      );
    }
  }
}

export async function readConfig(dataDir: string): Promise<Config> {
  const file = join(dataDir, "config.yaml");
  return existsSync(file) ? parseConfig(await readDocument(file, "INVALID_INPUT", DEFAULT_LIMITS), file) : {};
}
