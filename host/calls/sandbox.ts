import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { parseReturned } from "../../src/formats/result.ts";
import { type CallFacts, headOf, type Operation } from "../../src/protocol/payloads.ts";
import type { CallResult } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import { requireWalls } from "../authority/guard.ts";
import type { LoadedPlugin, Ready } from "../registry/plugin.ts";
import { CallContext, type Caller, fixedArtifacts, type JobPlace } from "../services/context.ts";
import type { Services } from "../services/services.ts";
import { Attempt, type Execution, explain, notePhase } from "./attempt.ts";
import { type Hooks, observe } from "./hooks.ts";
import { type Meter, NO_SPENDING } from "./meter.ts";
import { type CallOptions, handlesOf } from "./options.ts";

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
  job?: JobPlace;
  after?(session: CallContext): void;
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

  async execute(execution: Execution): Promise<CallResult> {
    const attempt = this.attempt(execution);
    return attempt.conclude(await attempt.outcome);
  }

  /** `execute` in two halves, for a caller that would rather not wait for one promise more. */
  attempt(execution: Execution): Attempt {
    return new Attempt(execution, this.#sessionOf, execution.plugin.settings.retries);
  }

  /** Gives the JSON value that the method returned, or throws. */
  async invoke(loaded: LoadedPlugin, invocation: Invocation): Promise<unknown> {
    const { operation, capability = "", inputs = {}, scope, signal, maxTokens } = invocation;
    const { limits, walls } = this.#services.environment;
    const plugin = await loaded.prepare();
    requireWalls(plugin.manifest, plugin.authority, walls());
    const session = this.#session(plugin, scope, invocation.options ?? { maxTokens }, invocation.meter, invocation.job);
    const { userId, sessionId, runId } = scope;
    const { facts = { userId, sessionId, runId, maxTokens }, timeoutMs = plugin.settings.timeoutMs } = invocation;
    const task = {
      scope,
      head: headOf(operation, capability, facts),
      inputs: JSON.stringify(inputs),
      timeoutMs,
      signal,
      handler: session,
    };
    if (loaded.phase === "idle") loaded.phase = "initializing";
    const outcome = await plugin.pool.run(task);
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

  readonly #sessionOf = ({ plugin, scope, options, step }: Execution): CallContext =>
    this.#session(plugin, scope, options, step?.meter);

  #session(plugin: Ready, scope: Scope, options: CallOptions, meter: Meter | undefined, job?: JobPlace): CallContext {
    const caller = this.#callerOf(options);
    const candidate = meter?.candidate;
    const { artifacts } = this.environment.store;
    return new CallContext(this.#services, {
      plugin,
      scope,
      caller,
      job,
      budget: meter,
      artifacts: candidate && fixedArtifacts(candidate.inputs.map((id) => artifacts.get(id, scope))),
      unprivileged: candidate && "candidate",
      outputShare: candidate?.share,
    });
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
