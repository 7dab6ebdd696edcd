import { performance } from "node:perf_hooks";
import { type ErrorInfo, errorInfo } from "../../src/errors.ts";
import type { CheckedResult } from "../../src/formats/result.ts";
import type { CallFacts } from "../../src/protocol/payloads.ts";
import { type CallResult, failedResult } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import { requireTrust } from "../authority/guard.ts";
import { mapStack } from "../packages/index.ts";
import type { LoadedPlugin, Ready } from "../registry/plugin.ts";
import type { Route } from "../registry/route.ts";
import type { CallContext } from "../services/context.ts";
import { Uploads } from "../services/uploads.ts";
import type { Failed, Outcome } from "../supervisor/index.ts";
import type { CallOptions } from "./options.ts";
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
  /** By `performance.now()`. */
  startedAt: number;
  step?: StepCall | undefined;
  /** Aborts when the kernel closes. */
  closing?: AbortSignal;
}

/** One try at a plugin's `execute`. It turns what comes back into something that can be believed. */
export class Attempt {
  /** Never rejects. Give it to `conclude`. */
  readonly outcome: Promise<Outcome>;
  readonly #execution: Execution;
  readonly #sessionOf: (execution: Execution) => CallContext;
  readonly #session: CallContext;
  readonly #retriesLeft: number;

  constructor(execution: Execution, sessionOf: (execution: Execution) => CallContext, retriesLeft: number) {
    const { route, plugin, scope, inputs, facts, options, timeoutMs } = execution;
    const handler = sessionOf(execution);
    this.#execution = execution;
    this.#sessionOf = sessionOf;
    this.#session = handler;
    this.#retriesLeft = retriesLeft;
    if (route.plugin.phase === "idle") route.plugin.phase = "initializing";
    const head = route.head(facts);
    this.outcome = plugin.pool.run({ scope, head, inputs, timeoutMs, signal: options.signal, handler });
  }

  /** Gives a promise only if there is something to wait for: artifacts, a service that must end, or another try. */
  conclude(outcome: Outcome): CallResult | Promise<CallResult> {
    const result = this.#believe(outcome);
    return result instanceof Promise ? result.then((stored) => this.#end(outcome, stored)) : this.#end(outcome, result);
  }

  #believe(outcome: Outcome): CallResult | Promise<CallResult> {
    const { logs } = this.#session;
    try {
      if (typeof outcome !== "string") return failedResult(explain(outcome, this.#execution.plugin), logs);
      const checked = this.#execution.route.checkResult(outcome);
      const { metrics, observations, resourceUsage, error } = checked;
      const result: CallResult = {
        success: !error,
        metrics,
        observations,
        artifacts: [],
        resourceUsage,
        logs,
        durationMs: 0,
      };
      if (error) result.error = error;
      return checked.artifacts.length === 0 ? result : this.#withArtifacts(checked, result);
    } catch (error) {
      return failedResult(errorInfo(error), logs);
    }
  }

  /** Stores a result's artifacts, and adds their records to it. */
  async #withArtifacts(checked: CheckedResult, result: CallResult): Promise<CallResult> {
    const session = this.#session;
    const { facts, step } = this.#execution;
    const { store } = session.environment;
    try {
      if (checked.artifacts.some(({ visibility }) => visibility !== "research")) {
        requireTrust(session.plugin.authority, "mark an artifact as private");
      }
      const parents = [...Object.values(facts.artifacts ?? {}).map(({ id }) => id), ...(step?.parents ?? [])];
      const drafts = await session.state(Uploads).drafts(checked.artifacts);
      store.transaction(() => {
        const linked = drafts.map((draft) => ({ ...draft, parents }));
        const { shown, hidden } = store.artifacts.addOutputs(linked, session.scope, step?.privateNames);
        result.artifacts = shown;
        step?.keep({ ...result, resourceUsage: { ...result.resourceUsage, ...session.usage } }, hidden);
      });
      return result;
    } catch (error) {
      return failedResult(errorInfo(error), session.logs);
    }
  }

  #end(outcome: Outcome, result: CallResult): CallResult | Promise<CallResult> {
    const ending = this.#session.end();
    return ending ? ending.then(() => this.#finish(outcome, result)) : this.#finish(outcome, result);
  }

  #finish(outcome: Outcome, result: CallResult): CallResult | Promise<CallResult> {
    const { route, scope, startedAt } = this.#execution;
    const { usage } = this.#session;
    // Where the kernel has counted for itself, the plugin's word does not matter.
    if (usage) result.resourceUsage = { ...result.resourceUsage, ...usage };

    const code = result.error?.code;
    notePhase(route.plugin, outcome);
    if (typeof outcome === "string" || !outcome.blameless) {
      // Only a failure starts a rest, so only that needs the exact time.
      route.plugin.health.record(scope.fairnessKey, code, code ? performance.now() : startedAt);
    }
    return this.#retriesLeft > 0 && (code === "CRASHED" || code === "TIMEOUT") ? this.#retry(result) : result;
  }

  async #retry(earlier: CallResult): Promise<CallResult> {
    const next = new Attempt(this.#execution, this.#sessionOf, this.#retriesLeft - 1);
    return withEarlierTry(await next.conclude(await next.outcome), earlier);
  }
}

export function explain({ code, message, pluginCode, stack }: Failed, { bundle }: Ready): ErrorInfo {
  const mapped = stack && mapStack(bundle, stack);
  return { code, message, ...(pluginCode !== undefined && { pluginCode }), ...(mapped && { stack: mapped }) };
}

export function notePhase(plugin: LoadedPlugin, outcome: string | Failed): void {
  if (plugin.phase === "started") return;
  if (typeof outcome === "string" || outcome.code === "PLUGIN_THREW") plugin.phase = "started";
  else plugin.phase = outcome.code === "LOAD_FAILED" ? "failed" : "idle";
}

function withEarlierTry(result: CallResult, earlier: CallResult): CallResult {
  const usage = new Map(Object.entries(result.resourceUsage));
  for (const [name, amount] of Object.entries(earlier.resourceUsage)) usage.set(name, (usage.get(name) ?? 0) + amount);
  return { ...result, resourceUsage: Object.fromEntries(usage), logs: [...earlier.logs, ...result.logs] };
}
