import { setMaxListeners } from "node:events";
import { performance } from "node:perf_hooks";
import { type ErrorInfo, errorInfo, GloveboxError } from "../../src/errors.ts";
import { limitExceeded } from "../../src/limits.ts";
import type { JsonObject } from "../../src/values/json.ts";
import { type CallResult, failedResult } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import { attempt } from "../evaluations/attempt.ts";
import { generate } from "../evaluations/generate.ts";
import type { SealedCalls } from "../evaluations/sealed.ts";
import { acceptingAll } from "../executors/spec.ts";
import type { Catalogue } from "../registry/registry.ts";
import type { Route } from "../registry/route.ts";
import { resolveArtifacts } from "../services/artifact-inputs.ts";
import type { Services } from "../services/services.ts";
import type { Execution } from "./attempt.ts";
import { approve, authorise } from "./authorise.ts";
import type { CallEvent, Hooks } from "./hooks.ts";
import { type CallOptions, factsOf, readScope, requireJson } from "./options.ts";
import { Sandbox } from "./sandbox.ts";
import type { StepCall } from "./step-call.ts";

/** The one way from a caller to a plugin. */
export class Calls {
  readonly sandbox: Sandbox;
  readonly #services: Services;
  readonly #sealed: SealedCalls;
  readonly #hooks: Hooks;
  readonly #closing = new AbortController();
  #isClosed = false;
  #active = 0;
  #onQuiet: (() => void) | undefined;

  constructor(services: Services, sealed: SealedCalls, hooks: Hooks) {
    this.sandbox = new Sandbox(services, hooks);
    this.#services = services;
    this.#sealed = sealed;
    this.#hooks = hooks;
    setMaxListeners(0, this.#closing.signal);
  }

  /** Never rejects. */
  async call(
    catalogue: Catalogue,
    name: string,
    given: unknown,
    options: CallOptions,
    step?: StepCall,
  ): Promise<CallResult> {
    const startedAt = performance.now();
    const { store, limits, walls } = this.#services.environment;
    let route: Route | undefined;
    let scope: Scope | undefined;
    let inputs: JsonObject | undefined;
    let result: CallResult;
    this.#active++;
    try {
      if (this.#isClosed) throw new GloveboxError("UNAVAILABLE", "The kernel is closed.");
      scope = readScope(options);

      // Resolve the capability.
      route = catalogue.resolve(name, startedAt);
      route.plugin.hold();

      // Check the inputs. From here on they are text, which nobody can change.
      inputs = this.#checkInputs(route, given);
      const text = this.#serialise(inputs);
      let facts = factsOf(options, scope, limits);

      // Authorise.
      const plugin = route.plugin.ready ?? (await route.plugin.prepare());
      authorise(route, plugin, scope, catalogue, this.#hooks, walls(), step?.isWritten === true, startedAt);
      if (this.#hooks.has("call.before")) {
        await approve(this.#hooks, eventOf(route, scope, JSON.parse(text)), options.signal, this.#closing.signal);
      }
      const timeoutMs = Math.min(plugin.settings.timeoutMs, options.timeoutMs ?? Number.POSITIVE_INFINITY);

      if (route.isEvaluator) {
        const evaluationId = inputs.evaluation_id as string;
        const { artifacts: artifactIds, signal, timeoutMs } = options;
        result = await attempt(this.#sealed, { route, evaluationId, artifactIds, scope, timeoutMs, signal, step });
      } else if (step && route.capability.generatesTargets) {
        const { capability } = route;
        const given = store.evaluations.sealedInputs(options.artifacts ?? {});
        const artifacts = resolveArtifacts(store.artifacts, capability, {}, scope, given);
        await step.admit(inputs);
        const call = { plugin, capability, inputs, facts: { artifacts }, scope, signal: options.signal };
        result = await generate(this.#sealed, call, step);
      } else {
        // Resolve the artifacts.
        const isJob = plugin.manifest.type === "executor";
        if (options.artifacts || route.takesArtifacts) {
          const takes = isJob ? acceptingAll(route.capability, Object.keys(options.artifacts ?? {})) : route.capability;
          facts = { ...facts, artifacts: resolveArtifacts(store.artifacts, takes, options.artifacts, scope) };
        }
        // Check the budget.
        if (step) await step.admit(inputs);

        // Run in the sandbox, check the result, and store its artifacts.
        const execution = { route, plugin, scope, inputs: text, facts, options, timeoutMs, startedAt, step };
        if (step || isJob) {
          result = await this.#delegate(execution);
        } else {
          const attempt = this.sandbox.attempt(execution);
          const concluded = attempt.conclude(await attempt.outcome);
          result = concluded instanceof Promise ? await concluded : concluded;
        }
      }
    } catch (error) {
      result = failedResult(errorInfo(error));
    }

    // Answer.
    const now = performance.now();
    result.durationMs = now - startedAt;
    if (route && scope) this.#report(route, scope, inputs ?? {}, result, now);
    route?.plugin.release();
    if (--this.#active === 0) this.#onQuiet?.();
    return result;
  }

  /** Refuses new calls, and settles when the last one has its answer. */
  close(): Promise<void> {
    this.#isClosed = true;
    this.#closing.abort();
    return new Promise((resolve) => {
      this.#onQuiet = resolve;
      if (this.#active === 0) resolve();
    });
  }

  /** A run's step and a job each have more to do around the sandbox. */
  async #delegate(execution: Execution): Promise<CallResult> {
    const { step } = execution;
    if (step) return step.perform(execution);
    return (await import("./jobs.ts")).runJob(this.sandbox, { ...execution, closing: this.#closing.signal });
  }

  #checkInputs(route: Route, given: unknown): JsonObject {
    requireJson(given, "inputs", this.#services.environment.limits);
    const checked = route.checkInputs(given);
    if ("faults" in checked) throw new GloveboxError("INVALID_INPUT", checked.faults.join("\n"));
    return checked.value;
  }

  #serialise(inputs: JsonObject): string {
    const { limits } = this.#services.environment;
    const text = JSON.stringify(inputs);
    if (text.length * 3 <= limits.valueBytes || Buffer.byteLength(text) <= limits.valueBytes) return text;
    throw limitExceeded("The inputs are too large. Pass large data as an artifact", limits, "valueBytes");
  }

  #report(route: Route, scope: Scope, inputs: JsonObject, result: CallResult, now: number): void {
    const { error, durationMs } = result;
    const { callLog } = this.#services.environment.store;
    callLog.record(route.plugin.manifest.id, route.capability.id, scope.userId, durationMs, error?.code, now);
    if (!this.#hooks.has(error ? "plugin.failed" : "plugin.executed")) return;
    // A copy, so that no observer can change what the caller gets.
    const event = { ...eventOf(route, scope, inputs), result: structuredClone(result) };
    if (error) void this.#hooks.emit("plugin.failed", { ...event, error: event.result.error as ErrorInfo });
    else void this.#hooks.emit("plugin.executed", event);
  }
}

function eventOf({ plugin, capability }: Route, { userId, sessionId, runId }: Scope, inputs: JsonObject): CallEvent {
  const { id: pluginId, version, type: pluginType } = plugin.manifest;
  // A seed gives away the answers that are made from it.
  const shown = capability.generatesTargets ? {} : inputs;
  return { pluginId, version, pluginType, capability: capability.id, inputs: shown, userId, sessionId, runId };
}
