// The pipeline: the one way from a caller to a plugin.
import { setMaxListeners } from "node:events";
import { performance } from "node:perf_hooks";
import { type ErrorInfo, errorInfo, GloveboxError } from "../../src/errors.ts";
import { inputsTooLarge } from "../../src/limits.ts";
import type { JsonObject } from "../../src/values/json.ts";
import { type CallResult, failedResult } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import { requireWalls } from "../authority/guard.ts";
import type { SealedCalls } from "../evaluations/sealed.ts";
import type { Invoker } from "../invoke/invoke.ts";
import { unmetDependency } from "../registry/admission.ts";
import type { PreparedPlugin, Route } from "../registry/plugin.ts";
import type { Catalogue } from "../registry/registry.ts";
import type { Activity } from "../store/active-users.ts";
import type { Origin, Step } from "./call.ts";
import { type CallEvent, type Hooks, pluginEvent } from "./hooks.ts";
import { KINDS } from "./kinds.ts";
import { requireCallable } from "./nested.ts";
import { type CallOptions, factsOf, readScope, requireJson } from "./options.ts";
import type { MeasuredCall, Telemetry, Trace } from "./telemetry.ts";

const APPLICATION: Origin = {};

export class Calls {
  readonly invoker: Invoker;
  readonly sealed: SealedCalls;
  readonly #hooks: Hooks;
  readonly #telemetry: Telemetry;
  readonly #closing = new AbortController();
  #active = 0;
  #onQuiet: (() => void) | undefined;

  constructor(invoker: Invoker, sealed: SealedCalls, hooks: Hooks, telemetry: Telemetry) {
    this.#telemetry = telemetry;
    this.invoker = invoker;
    this.sealed = sealed;
    this.#hooks = hooks;
    setMaxListeners(0, this.#closing.signal);
  }

  /** Never rejects. */
  async call(
    catalogue: Catalogue,
    name: string,
    given: unknown,
    options: CallOptions,
    origin: Origin = APPLICATION,
  ): Promise<CallResult> {
    const startedAt = performance.now();
    const { invoker, sealed } = this;
    const { step, parent } = origin;
    const closing = this.#closing.signal;
    let route: Route | undefined;
    let scope: Scope | undefined;
    let inputs: JsonObject = {};
    let result: CallResult;
    let activity: Activity | undefined;
    let measured: MeasuredCall | undefined;
    const { store } = invoker.environment;
    this.#active++;
    try {
      if (closing.aborted) throw new GloveboxError("UNAVAILABLE", "The kernel is closed.");
      scope = readScope(options);
      route = catalogue.resolve(name, startedAt);
      route.plugin.hold();
      const above = parent?.callers.at(-1)?.caller.trace as Trace | undefined;
      measured = this.#telemetry.begin(route, store.tenant?.id, above ?? options.traceparent);
      // A nested call ends with its caller, which `forget` ends.
      activity = store.activeUsers.begin(scope.userId, parent ? undefined : options.signal);
      if (parent) requireCallable(route);

      requireJson(given, "inputs", invoker.environment.limits);
      const checking = route.checkInputs(given, scope.fairnessKey, activity.signal);
      const checked = checking instanceof Promise ? await checking : checking;
      if ("faults" in checked) throw new GloveboxError("INVALID_INPUT", checked.faults.join("\n"));
      inputs = checked.value;
      const text = this.#serialise(inputs);
      const facts = factsOf(options, invoker.environment.limits);
      if (!parent && activity.signal !== options.signal) options = { ...options, signal: activity.signal };

      const plugin = route.plugin.ready ?? (await route.plugin.prepare());
      this.requireAvailable(plugin, catalogue);
      requireAllowed(route, scope, step, startedAt);
      if (this.#hooks.has("call.before")) {
        await this.#hooks.approve(this.#eventOf(route, scope, JSON.parse(text), options), [options.signal, closing]);
      }

      const admitting = store.tenantUsage?.admit(plugin.manifest.id, options.signal);
      if (admitting) await admitting;

      const call = {
        trace: measured?.trace,
        calls: this,
        catalogue,
        origin,
        invoker,
        sealed,
        route,
        plugin,
        scope,
        inputs,
        text,
        facts,
        options,
        step,
        closing,
      };
      result = await KINDS[route.kind === "plain" && step?.placement ? "job" : route.kind](call);
    } catch (error) {
      result = failedResult(errorInfo(error));
      if (parent) parent.isRefused = true;
      origin.onRefused?.();
    }

    const now = performance.now();
    result.durationMs = now - startedAt;
    if (route && scope) {
      // With no activity the user may be being forgotten, and nothing would erase the id.
      const userId = activity ? scope.userId : "";
      store.callLog.record(
        route.plugin.manifest.id,
        route.capability.id,
        userId,
        result.durationMs,
        result.error?.code,
        now,
      );
      if (result.error && store.tenant && activity) {
        const { code, message } = result.error;
        const failed = {
          pluginId: route.plugin.manifest.id,
          capability: route.capability.id,
          userId,
          traceId: options.traceId,
        };
        store.tenantLog.add({ ...failed, level: "error", code, message });
      }
      measured?.end(result.durationMs, result.error?.code);
      this.#report(route, scope, inputs, options, result);
    }
    activity?.end();
    route?.plugin.release();
    if (--this.#active === 0) this.#onQuiet?.();
    return result;
  }

  /** Throws unless the plugin can be called at all. */
  requireAvailable({ manifest, authority }: PreparedPlugin, catalogue: Catalogue): void {
    const { id, requiredHooks, dependencies } = manifest;
    requireWalls(manifest, authority, this.invoker.environment.walls());
    for (const event of requiredHooks) {
      if (this.#hooks.has(event)) continue;
      const fix = `Add kernel.on("${event}", …).`;
      throw new GloveboxError("UNAVAILABLE", `${id} needs the application to handle ${event}. ${fix}`);
    }
    const problem = dependencies.length > 0 && unmetDependency(manifest, (other) => catalogue.plugin(other)?.manifest);
    if (problem) throw new GloveboxError("UNAVAILABLE", `${id} cannot be called: ${problem}.`);
  }

  /** Refuses new calls, and settles when the last one has its answer. */
  close(): Promise<void> {
    this.#closing.abort();
    return new Promise((resolve) => {
      this.#onQuiet = resolve;
      if (this.#active === 0) resolve();
    });
  }

  #serialise(inputs: JsonObject): string {
    const { limits } = this.invoker.environment;
    const text = JSON.stringify(inputs);
    if (text.length * 3 <= limits.valueBytes || Buffer.byteLength(text) <= limits.valueBytes) return text;
    throw inputsTooLarge(limits);
  }

  #report(route: Route, scope: Scope, inputs: JsonObject, options: CallOptions, result: CallResult): void {
    const { error } = result;
    if (!this.#hooks.has(error ? "plugin.failed" : "plugin.executed")) return;
    // A copy, so that no observer can change what the caller gets.
    const event = { ...this.#eventOf(route, scope, inputs, options), result: structuredClone(result) };
    if (error) void this.#hooks.emit("plugin.failed", { ...event, error: event.result.error as ErrorInfo });
    else void this.#hooks.emit("plugin.executed", event);
  }

  #eventOf(
    route: Route,
    { userId, sessionId, runId }: Scope,
    given: JsonObject,
    { traceId = "" }: CallOptions,
  ): CallEvent {
    const { plugin, capability } = route;
    const about = pluginEvent(plugin, this.invoker.environment.store.tenant?.id);
    const call = { capability: capability.id, inputs: route.shownInputs(given), userId, sessionId, runId, traceId };
    return { ...about, pluginType: plugin.manifest.type, ...call };
  }
}

/** Throws unless this caller may make this call now. */
function requireAllowed({ kind, capability, plugin }: Route, scope: Scope, step: Step | undefined, now: number): void {
  if (kind === "generation" && !step?.isWritten) {
    const problem = "makes hidden answers, so only a contract's own steps can call it";
    throw new GloveboxError("PERMISSION_DENIED", `${capability.id} ${problem}.`);
  }
  const waitMs = plugin.health.admit(scope.fairnessKey, now);
  if (waitMs === 0) return;
  const rest = `It gets a trial call in ${Math.ceil(waitMs / 1000)} s.`;
  throw new GloveboxError("UNAVAILABLE", `${plugin.manifest.id} has failed most of this user's calls. ${rest}`);
}
