import { type ErrorInfo, errorInfo, GloveboxError } from "../../src/errors.ts";
import { type CheckedResult, parseReturned } from "../../src/formats/result.ts";
import type { CallFacts, Operation } from "../../src/protocol/payloads.ts";
import { type CallResult, failedResult } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import { requireTrust, requireWalls } from "../authority/guard.ts";
import { mapStack } from "../packages/index.ts";
import type { LoadedPlugin, Ready } from "../registry/plugin.ts";
import type { Route } from "../registry/route.ts";
import type { Services } from "../services/services.ts";
import { type Caller, Session } from "../services/session.ts";
import { Uploads } from "../services/uploads.ts";
import type { Failed } from "../supervisor/index.ts";
import { type Hooks, observe } from "./hooks.ts";
import { type Meter, MeteredSession, NO_SPENDING } from "./meter.ts";
import { type CallOptions, handlesOf } from "./options.ts";
import type { StepCall } from "./step-call.ts";

/** A call that has passed every check before its plugin's code. */
export interface Execution {
  route: Route;
  plugin: Ready;
  scope: Scope;
  /** As JSON text. */
  inputs: string;
  facts: CallFacts;
  options: CallOptions;
  timeoutMs: number;
  step?: StepCall | undefined;
  /** Aborts when the kernel closes. */
  closing?: AbortSignal;
}

/** One of a plugin's methods other than `execute`. */
export interface Invocation {
  operation: Exclude<Operation, "execute">;
  capability?: string;
  inputs?: unknown;
  scope: Scope;
  signal?: AbortSignal | undefined;
  meter?: Meter;
  /** Caps each of its model requests. */
  maxTokens?: number;
  /** In place of the plugin's own deadline. */
  timeoutMs?: number;
  /** Those of the call that this is a part of. */
  options?: CallOptions;
  facts?: CallFacts;
  before?(session: Session): void;
  after?(session: Session): void;
}

const NOBODY: Caller = {};

/** Runs plugin code, and turns what comes back into something that can be believed. */
export class Sandbox {
  readonly #services: Services;
  readonly #hooks: Hooks;

  constructor(services: Services, hooks: Hooks) {
    this.#services = services;
    this.#hooks = hooks;
  }

  get environment(): Services["environment"] {
    return this.#services.environment;
  }

  async execute(execution: Execution, retriesLeft = execution.plugin.settings.retries): Promise<CallResult> {
    const { route, plugin, scope, inputs, facts, options, timeoutMs } = execution;
    const session = this.#session(plugin, scope, options, execution.step?.meter);
    // Ids hold only letters, digits and `_.:-`, so they need no escaping.
    const payload = `["execute","${route.capability.id}",${inputs},${JSON.stringify(facts)}]`;
    if (route.plugin.phase === "idle") route.plugin.phase = "initializing";
    const outcome = await plugin.pool.run({ scope, payload, timeoutMs, signal: options.signal, handler: session });

    let result: CallResult;
    try {
      if (typeof outcome === "string") {
        const checked = route.checkResult(outcome);
        const { metrics, observations, resourceUsage, error } = checked;
        result = {
          success: !error,
          metrics,
          observations,
          artifacts: [],
          resourceUsage,
          logs: session.logs,
          durationMs: 0,
        };
        if (error) result.error = error;
        if (checked.artifacts.length > 0) await this.#store(session, checked, execution, result);
      } else {
        result = failedResult(explain(outcome, plugin), session.logs);
      }
    } catch (error) {
      result = failedResult(errorInfo(error), session.logs);
    }
    const ending = session.end();
    if (ending) await ending;
    // Where the kernel has counted for itself, the plugin's word does not matter.
    if (session.usage) result.resourceUsage = { ...result.resourceUsage, ...session.usage };

    const code = result.error?.code;
    notePhase(route.plugin, outcome);
    if (typeof outcome === "string" || !outcome.blameless) {
      route.plugin.health.record(scope.tenant, code, performance.now());
    }
    if (retriesLeft === 0 || (code !== "CRASHED" && code !== "TIMEOUT")) return result;
    return withEarlierTry(await this.execute(execution, retriesLeft - 1), result);
  }

  /** Gives the JSON value that the method returned, or throws. */
  async invoke(loaded: LoadedPlugin, invocation: Invocation): Promise<unknown> {
    const { operation, capability = "", inputs = {}, scope, signal, maxTokens } = invocation;
    const { limits, walls } = this.#services.environment;
    const plugin = await loaded.prepare();
    requireWalls(plugin.manifest, plugin.authority, walls());
    const session = this.#session(plugin, scope, invocation.options ?? { maxTokens }, invocation.meter);
    invocation.before?.(session);
    const { userId, sessionId, runId } = scope;
    const { facts = { userId, sessionId, runId, maxTokens }, timeoutMs = plugin.settings.timeoutMs } = invocation;
    const payload = JSON.stringify([operation, capability, inputs, facts]);
    if (loaded.phase === "idle") loaded.phase = "initializing";
    const outcome = await plugin.pool.run({ scope, payload, timeoutMs, signal, handler: session });
    await session.end();
    invocation.after?.(session);
    notePhase(loaded, outcome);
    if (typeof outcome === "string") return parseReturned(outcome, limits);
    const { code, message, stack } = explain(outcome, plugin);
    throw new GloveboxError(code, stack ? `${message}\n${stack}` : message);
  }

  /** Makes sure that the plugin imports and starts. */
  async start(loaded: LoadedPlugin, scope: Scope, signal?: AbortSignal): Promise<void> {
    try {
      await this.invoke(loaded, { operation: "start", scope, signal, meter: NO_SPENDING });
    } catch (cause) {
      const { code, message } = errorInfo(cause);
      if (code !== "TIMEOUT" && code !== "MEMORY_LIMIT" && code !== "CRASHED") throw cause;
      loaded.phase = "failed";
      const problem = `${loaded.manifest.id} did not get through its top level and start() (${code})`;
      throw new GloveboxError("LOAD_FAILED", `${problem}: ${message}`, { cause });
    }
  }

  /** Stores a result's artifacts, and adds their records to it. */
  async #store(
    session: Session,
    checked: CheckedResult,
    { facts, step }: Execution,
    result: CallResult,
  ): Promise<void> {
    if (checked.artifacts.some(({ visibility }) => visibility !== "research")) {
      requireTrust(session.plugin.authority, "mark an artifact as private");
    }
    const parents = [...Object.values(facts.artifacts ?? {}).map(({ id }) => id), ...(step?.parents ?? [])];
    const drafts = await session.state(Uploads).drafts(checked.artifacts);
    const { store } = this.#services.environment;
    store.transaction(() => {
      const stored = store.artifacts.add(
        drafts.map((draft) => ({ ...draft, parents })),
        session.scope,
      );
      result.artifacts = stored.filter(({ visibility }) => visibility === "research");
      step?.keep({ ...result, resourceUsage: { ...result.resourceUsage, ...session.usage } });
    });
  }

  #session(plugin: Ready, scope: Scope, options: CallOptions, meter: Meter | undefined): Session {
    const caller = this.#callerOf(options);
    return meter
      ? new MeteredSession(this.#services, plugin, scope, caller, meter)
      : new Session(this.#services, plugin, scope, caller);
  }

  #callerOf(options: CallOptions): Caller {
    const { maxTokens, onLog, onProgress } = options;
    const handles = handlesOf(options);
    if (!maxTokens && !onLog && !onProgress && !handles && !this.#hooks.has("plugin.log")) return NOBODY;
    return {
      maxTokens,
      handles,
      onProgress: onProgress && ((fraction, message) => void observe("progress", () => onProgress(fraction, message))),
      onLog: (line) => {
        if (onLog) void observe("logs", () => onLog(line));
        void this.#hooks.emit("plugin.log", line);
      },
    };
  }
}

function explain({ code, message, pluginCode, stack }: Failed, { bundle }: Ready): ErrorInfo {
  const mapped = stack && mapStack(bundle, stack);
  return { code, message, ...(pluginCode !== undefined && { pluginCode }), ...(mapped && { stack: mapped }) };
}

function notePhase(plugin: LoadedPlugin, outcome: string | Failed): void {
  if (plugin.phase === "started") return;
  if (typeof outcome === "string" || outcome.code === "PLUGIN_THREW") plugin.phase = "started";
  else plugin.phase = outcome.code === "LOAD_FAILED" ? "failed" : "idle";
}

function withEarlierTry(result: CallResult, earlier: CallResult): CallResult {
  const usage = new Map(Object.entries(result.resourceUsage));
  for (const [name, amount] of Object.entries(earlier.resourceUsage)) usage.set(name, (usage.get(name) ?? 0) + amount);
  return { ...result, resourceUsage: Object.fromEntries(usage), logs: [...earlier.logs, ...result.logs] };
}
