import type { Capability, Manifest } from "../../src/formats/manifest.ts";
import { type CheckedResult, compileResult } from "../../src/formats/result.ts";
import { type Checked, compileInputs } from "../../src/formats/schema.ts";
import { inputsTooLarge, type Limits } from "../../src/limits.ts";
import type { PluginStatus } from "../../src/metadata/enums.ts";
import type { Producer } from "../../src/values/artifact.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { LogLine } from "../../src/values/result.ts";
import { Authority } from "../authority/authority.ts";
import type { Given } from "../authority/revocation.ts";
import type { Bundle } from "../packages/index.ts";
import type { Store } from "../store/index.ts";
import type { Pool, Supervisor } from "../supervisor/index.ts";
import { Health } from "./health.ts";
import type { SchemaCheck, SchemaChecks } from "./schemas/index.ts";
import type { Task } from "./schemas/lane.ts";
import { type Settings, timeZoneOf } from "./settings.ts";

/** `loaded` is from `plugins.load()`: it claims no names, and has no stored decisions. */
export type Origin = "builtin" | "installed" | "path" | "loaded";

export interface PluginSpec {
  manifest: Manifest;
  origin: Origin;
  /** The real path of its folder or ZIP, if it has one. */
  path: string | undefined;
  build(): Promise<Bundle>;
  /** Known before it is bundled, if the store holds the code. */
  digest?: string;
  /** As they were given. `Authority` leaves out what has been revoked since. */
  decisions: Given;
  settings: Settings;
  /** Names its lasting stores. Only the operator's own acts choose it, never the package. */
  storeKey: string;
  /** Only for the built-in plugin of code mode. */
  runsScripts?: boolean;
}

/** The kernel's own listener for logs. */
export type Log = (line: LogLine, about: { digest: string; traceId?: string | undefined; userId?: string }) => void;

/** What all plugins of a kernel share. */
export interface Surroundings {
  store: Store;
  limits: Limits;
  supervisor: Supervisor;
  schemas: SchemaChecks;
  /** Takes the lines that `stop()` logs. */
  log: Log;
}

/** A plugin whose code is fixed, and so has a digest and an authority. */
export interface PreparedPlugin {
  manifest: Manifest;
  bundle: Bundle;
  producer: Producer;
  authority: Authority;
  settings: Settings;
  storeKey: string;
  pool: Pool;
}

/** A plugin that can be called. It is bundled on first need, and has no process before its first call. */
export class LoadedPlugin {
  readonly spec: PluginSpec;
  readonly manifest: Manifest;
  readonly health: Health;
  /** By id and by alias. */
  readonly routes = new Map<string, Route>();
  /** Set once `prepare()` has succeeded. */
  ready: PreparedPlugin | undefined;
  /** How far its code has come. `failed` lasts until one of its instances starts. */
  phase: "idle" | "loading" | "initializing" | "failed" | "started" = "idle";
  readonly #around: Surroundings;
  #preparing: Promise<PreparedPlugin> | undefined;
  #holds = 0;
  #onUnheld: (() => void) | undefined;
  #closing: Promise<void> | undefined;

  constructor(spec: PluginSpec, around: Surroundings) {
    this.spec = spec;
    this.manifest = spec.manifest;
    this.health = new Health(around.limits.trialAfterMs);
    this.#around = around;
    for (const capability of spec.manifest.capabilities) {
      const route = new Route(this, capability, around);
      for (const name of [capability.id, ...capability.aliases]) this.routes.set(name, route);
    }
  }

  get status(): PluginStatus {
    if (this.#closing) return "disabled";
    if (this.phase === "loading" || this.phase === "initializing") return this.phase;
    if (this.phase === "failed" || this.health.firstTrialAt(performance.now()) !== undefined) return "error";
    return this.manifest.deprecated ? "deprecated" : "enabled";
  }

  get isClosing(): boolean {
    return this.#closing !== undefined;
  }

  prepare(): Promise<PreparedPlugin> {
    this.#preparing ??= this.#prepare();
    return this.#preparing;
  }

  /** Keeps the plugin open until `release()`, so that a call or a run finishes on the code that it began with. */
  hold(): void {
    this.#holds++;
  }

  release(): void {
    if (--this.#holds === 0) this.#onUnheld?.();
  }

  /** Waits for all who hold it, then stops its instances. */
  close(): Promise<void> {
    this.#closing ??= new Promise<void>((resolve) => {
      this.#onUnheld = resolve;
      if (this.#holds === 0) resolve();
    }).then(async () => {
      await this.#preparing?.catch(() => {});
      if (this.ready) await this.#around.supervisor.retire(this.ready.pool);
    });
    return this.#closing;
  }

  async #prepare(): Promise<PreparedPlugin> {
    const { manifest, origin, decisions, settings, storeKey, runsScripts } = this.spec;
    const { store, supervisor, log } = this.#around;
    this.phase = "loading";
    let bundle: Bundle;
    try {
      bundle = await this.spec.build();
    } catch (error) {
      this.phase = "failed";
      // Installing the same package again repairs a damaged copy, so a later call may fare better.
      if (origin === "installed") this.#preparing = undefined;
      throw error;
    }
    const { id, version, runtime } = manifest;
    const { digest, code } = bundle;
    const { custom: config, memoryMb, priority } = settings;
    this.phase = "idle";
    this.ready = {
      manifest,
      bundle,
      settings,
      storeKey,
      producer: { plugin: id, version, digest },
      authority:
        origin === "loaded"
          ? new Authority(manifest, digest, decisions, undefined, { marks: store.marks, storeKey })
          : new Authority(manifest, digest, decisions, decisions.isLent ? store.root : store, { marks: store.marks }),
      pool: supervisor.open({
        ...{ id, runtime, code, config, memoryMb, priority, runsScripts, timeZone: timeZoneOf(manifest, settings) },
        tenant: store.tenant,
        log: (level, message) => log({ plugin: id, call: null, level, message }, { digest }),
      }),
    };
    return this.ready;
  }
}

/** What calling a capability means. The last two see private data, and so run as sealed calls. */
export type CallKind = "plain" | "job" | "evaluation" | "generation";

const KIND_OF_TYPE: Record<string, CallKind> = { evaluator: "evaluation", executor: "job" };

/** One capability of one plugin, with its checks. */
export class Route {
  readonly plugin: LoadedPlugin;
  readonly capability: Capability;
  readonly kind: CallKind;
  readonly takesArtifacts: boolean;
  readonly #limits: Limits;
  readonly #schemas: SchemaChecks;
  readonly #tenantId: string | undefined;
  readonly #payer: Task["payer"];
  #checkSchema: SchemaCheck | undefined;
  #checkInputs: ((inputs: unknown) => Checked) | undefined;
  #checkResult: ((result: unknown) => CheckedResult) | undefined;

  constructor(plugin: LoadedPlugin, capability: Capability, { limits, schemas, store }: Surroundings) {
    this.plugin = plugin;
    this.capability = capability;
    this.kind = capability.generatesTargets ? "generation" : (KIND_OF_TYPE[plugin.manifest.type] ?? "plain");
    this.takesArtifacts = Object.keys(capability.artifactInputs).length > 0;
    this.#limits = limits;
    this.#schemas = schemas;
    const { tenant, tenantUsage } = store;
    this.#tenantId = tenant?.id;
    this.#payer = tenantUsage && {
      requireCpu: () => tenantUsage.requireCpu(),
      bill: (cpuMs) => tenantUsage.add(plugin.manifest.id, "cpuMs", cpuMs),
    };
  }

  /** An evaluator's other inputs are fixed by the evaluation, so its caller gives only the id. */
  checkInputs(inputs: unknown, fairnessKey = "", signal?: AbortSignal): Checked | Promise<Checked> {
    this.#checkInputs ??= compileInputs(
      this.kind === "evaluation"
        ? [{ name: "evaluation_id", type: "string", description: "", required: true }]
        : this.capability.jsonSchema
          ? undefined
          : this.capability.inputSchema,
      "inputs",
      { bytes: this.#limits.valueBytes },
    );
    const checked = this.#checkInputs(inputs);
    if (!this.capability.jsonSchema || this.kind === "evaluation" || "faults" in checked) return checked;
    return this.checkSchema(checked.value, fairnessKey, signal);
  }

  /** Checks plain JSON against the `json_schema`, if there is one. `nulls` points to those that it refused. */
  async checkSchema(given: object, fairnessKey = "", signal?: AbortSignal): Promise<Checked & { nulls?: string[] }> {
    const { jsonSchema } = this.capability;
    // As text, so that what was checked is what is sent, whatever the caller does meanwhile.
    const inputs = JSON.stringify(given);
    if (inputs.length > this.#limits.valueBytes) throw inputsTooLarge(this.#limits);
    this.#checkSchema ??= jsonSchema && this.#schemas.checkOf(jsonSchema);
    const verdict = await this.#checkSchema?.({
      inputs,
      owner: this.#tenantId ?? fairnessKey,
      signal,
      payer: this.#payer,
    });
    return verdict?.faults.length ? verdict : { value: JSON.parse(inputs) };
  }

  /** What a hook or a report may show. A seed gives away the answers that are made from it. */
  shownInputs(inputs: JsonObject): JsonObject {
    return this.kind === "generation" ? {} : inputs;
  }

  /** The capability, as it takes artifacts of these names. A job takes any: they are its files. */
  accepting(names: string[]): Capability {
    const { kind, capability } = this;
    if (kind !== "job") return capability;
    const any = Object.fromEntries(names.map((name) => [name, { required: false, description: "" }]));
    return { ...capability, artifactInputs: { ...any, ...capability.artifactInputs } };
  }

  checkResult(returned: unknown): CheckedResult {
    this.#checkResult ??= compileResult(this.capability, this.#limits);
    return this.#checkResult(returned);
  }
}
