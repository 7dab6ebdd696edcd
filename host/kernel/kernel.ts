import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { NO_OPTIONS, type NoOptions, optionsOf, readOptions } from "../../src/formats/options.ts";
import type { CallResult } from "../../src/values/result.ts";
import { namedScope, readTenantId, type Who } from "../../src/values/scope.ts";
import { requireOperator } from "../authority/tenancy.ts";
import { type Hook, type HookName, observe } from "../calls/hooks.ts";
import type { CallOptions } from "../calls/options.ts";
import type { RunReport } from "../runs/report.ts";
import type { RunOptions } from "../runs/runner.ts";
import type { Page } from "../store/index.ts";
import type { ToolDescriptors, ToolFormat } from "../tools/describe.ts";
import { Artifacts } from "./artifacts.ts";
import { declassify, type LiftedMark } from "./confidential.ts";
import { Core, type KernelOptions } from "./core.ts";
import { forget, type Pruned, prune } from "./erase.ts";
import { Evaluations } from "./evaluations.ts";
import { Inspect } from "./inspect.ts";
import { OpenTenants } from "./open-tenants.ts";
import { Plugins } from "./plugins.ts";
import { Receipts } from "./receipts.ts";
import { Runs } from "./runs.ts";
import type { Scorer, ScorerOptions } from "./scorer.ts";
import { Secrets } from "./secrets.ts";
import { Tenant } from "./tenant.ts";
import { Tenants } from "./tenants.ts";
import { Tokens } from "./tokens.ts";
import { type CallToolOptions, type Selection, type SelectOptions, type ToolOptions, Tools } from "./tools.ts";
import { type LogEntry, type LogOptions, logs, type Usage, type UsageOptions, usage } from "./usage.ts";

const NO_CALL_OPTIONS: CallOptions = {};
const ON = optionsOf({
  priority: z.custom<number>((value) => typeof value === "number", "must be a number.").default(0),
});

/** Holds all authority over artifacts, hashes, visibility and permissions. It never loads plugin code. */
export class Kernel {
  readonly artifacts: Artifacts;
  readonly evaluations: Evaluations;
  readonly inspect: Inspect;
  readonly plugins: Plugins;
  readonly receipts: Receipts;
  readonly runs: Runs;
  readonly secrets: Secrets;
  readonly tenants: Tenants;
  readonly tokens: Tokens;
  /** @internal */
  readonly openTenants: OpenTenants<Kernel>;
  readonly #core: Core;
  readonly #tools: Tools;
  #closing: Promise<void> | undefined;

  static async open(options: KernelOptions = {}): Promise<Kernel> {
    return new Kernel(await Core.open(options));
  }

  /** @internal */
  static coreOf(kernel: Kernel): Core {
    return kernel.#core;
  }

  private constructor(core: Core) {
    this.#core = core;
    this.artifacts = new Artifacts(core);
    this.evaluations = new Evaluations(core);
    this.inspect = new Inspect(core);
    this.plugins = new Plugins(core);
    this.receipts = new Receipts(core, this.evaluations);
    this.runs = new Runs(core);
    this.#tools = new Tools(core);
    this.openTenants = new OpenTenants(core, (own) => new Kernel(own));
    this.secrets = new Secrets(core, this.openTenants);
    this.tenants = new Tenants(core, this.openTenants);
    this.tokens = new Tokens(core, this.openTenants);
  }

  /** The kernel as one customer sees it. The tenant exists from its first use. */
  tenant(id: string): Tenant {
    requireOperator(this.#core.store, "have tenants");
    return new Tenant(readTenantId(id), this.openTenants);
  }

  /** Takes an id or an alias. It does not reject for anything that a plugin or an input does. */
  call(
    capability: string,
    inputs?: Record<string, unknown>,
    options: CallOptions = NO_CALL_OPTIONS,
  ): Promise<CallResult> {
    return this.#core.calls.call(this.#core.registry, capability, inputs, options);
  }

  /** The enabled plugins' capabilities as tools, in a provider's format. */
  tools<Format extends ToolFormat>(format: Format, options: ToolOptions = {}): ToolDescriptors[Format][] {
    return this.#tools.describe(format, options);
  }

  /** Makes a model's call to one of those tools. `args` is an object or JSON text. It resolves as `call` does. */
  callTool(name: string, args?: unknown, options: CallToolOptions = {}): Promise<CallResult> {
    return this.#tools.call(name, args, options);
  }

  /** The tools as TypeScript declarations, for a model that writes a script. */
  declarations(options: ToolOptions = {}): string {
    return this.#tools.declare(options);
  }

  /**
   * Runs the body of an async TypeScript function in a new isolate, which can only call those tools. What it returns is
   * `observations.value`. It resolves as `call` does.
   */
  runCode(source: string, options: CallToolOptions = {}): Promise<CallResult> {
    return this.#tools.runCode(source, options);
  }

  /** The tools that best match a query, best first. */
  select(query: string, options: SelectOptions = {}): Promise<Selection[]> {
    return this.#tools.select(query, options);
  }

  /** Tells when `tools()` may have changed, and gives the function that stops it. It meets no `required_hooks`. */
  watchTools(watcher: () => void): () => void {
    this.#core.registry.followWhileIdle();
    return this.#core.registry.watch(() => void observe("watchTools", watcher));
  }

  /** Until the function that it gives is called, this scope's wrapped servers are not ended for being idle. */
  keepAlive(who: Who): () => void {
    // If it fails, so does the first call, which says why.
    this.#core.warmForServers().catch(() => {});
    return this.#core.supervisor.keepAlive(namedScope(who).key, this.#core.store.tenant?.id);
  }

  /** Throws if the contract cannot start. Once it has, every outcome is a report. */
  run(contractFile: string, options: RunOptions = {}): Promise<RunReport> {
    return this.#core.runner.run(contractFile, options);
  }

  /** Reads tasks with hidden tests, and gives what scores samples of code on them. Close it when you are done. */
  async scorer(options: ScorerOptions): Promise<Scorer> {
    const { openScorer } = await import("./scorer.ts");
    return openScorer(this.#core, options);
  }

  /** Adds a hook, and gives the function that removes it. A higher priority runs first. */
  on<Name extends HookName>(event: Name, handler: Hook<Name>, options: { priority?: number } = {}): () => void {
    return this.#core.hooks.add(event, handler, readOptions(ON, options, "on()").priority);
  }

  /** For the kernel of a tenant. @internal */
  usage(options: UsageOptions = {}): Promise<Usage> {
    this.#core.supervisor.memory.review();
    return usage(this.#core, options);
  }

  /** For the kernel of a tenant. @internal */
  logs(options: LogOptions = {}): Promise<Page<LogEntry>> {
    return logs(this.#core, options);
  }

  /** Checks every hash and the event chain. */
  async verify(options: NoOptions = {}): Promise<{ ok: boolean; problems: string[] }> {
    readOptions(NO_OPTIONS, options, "verify()");
    const check = async ({ store }: Core) => (await store.verify()).problems;
    const problems = [...(await check(this.#core)), ...(await this.openTenants.each(check))];
    return { ok: problems.length === 0, problems };
  }

  /** Erases a user: their artifacts, files, rows, vectors, attempts, grants and events. */
  forget(who: { userId: string }): Promise<void> {
    return forget(this.#core, who);
  }

  /** Lifts the marks that confidential plugins have left on a user and on their sessions. Gives those. */
  declassify(who: { userId: string }): Promise<LiftedMark[]> {
    return declassify(this.#core, who);
  }

  /** Frees the space of runs, artifacts and logs older than an age: milliseconds, or text such as `"30d"`. */
  async prune(options: { olderThan: number | string }): Promise<Pruned> {
    const all = await prune(this.#core, options);
    const failures = await this.openTenants.each(async (core) => {
      const own = await prune(core, options);
      for (const what of ["runs", "artifacts", "bytes"] as const) all[what] += own[what];
      return [];
    });
    if (failures.length === 0) return all;
    throw new GloveboxError("STORE_FAILED", `All was pruned but for these:\n${failures.join("\n")}`);
  }

  /** Cancels calls in flight, runs each `stop()`, and ends every process. */
  close(): Promise<void> {
    this.#closing ??= this.#core.hooks
      .shutDown()
      .then(() => this.openTenants.close())
      .finally(() => this.#core.close());
    return this.#closing;
  }
}
