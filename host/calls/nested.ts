// A plugin's calls to other plugins. Each goes through the whole pipeline again, in its caller's scope.
import { GloveboxError } from "../../src/errors.ts";
import { limitExceeded } from "../../src/limits.ts";
import type { CallResult } from "../../src/values/result.ts";
import { type Scope, whoOf } from "../../src/values/scope.ts";
import { atLeast, countsOf, forBudget, sumOf } from "../budget/costs.ts";
import type { Amounts, Budget } from "../budget/run-budget.ts";
import type { Route } from "../registry/plugin.ts";
import type { Catalogue } from "../registry/registry.ts";
import type { CallContext, Caller } from "../services/context.ts";
import type { Call, Forward, Parent } from "./call.ts";
import type { CallOptions } from "./options.ts";

/** What answers `ctx.call` in this call. */
export function nestedCalls(call: Call): NonNullable<Caller["callNested"]> {
  const { calls, scope, options, origin } = call;
  const { limits } = call.invoker.environment;
  const { traceId, maxTokens, marksUser, onLog } = options;
  const shared = { ...namesOf(scope), traceId, maxTokens, marksUser, onLog };
  const { callers: above = [], tree = { calls: 0 } } = origin.parent ?? {};
  const forward: Forward =
    origin.script?.forward ??
    ((name, inputs, given, parent) => calls.call(calleesOf(call), name, inputs, given, { parent }));

  return async (context, { capability, inputs, artifacts }) => {
    if (above.length >= limits.callDepth) throw limitExceeded("Calls are nested too deeply", limits, "callDepth");
    if (++tree.calls > limits.nestedCalls) {
      throw limitExceeded("The call has led to too many others", limits, "nestedCalls");
    }
    const parent: Parent = { callers: [...above, context], tree, budget: context.budget, isRefused: false };
    // The signal aborts when the caller ends, whether by its answer, its deadline or a cancellation.
    const result = await forward(capability, inputs, { ...shared, artifacts, signal: context.signal }, parent);
    addUsage(context, result.resourceUsage);
    return shownTo(parent, result);
  };
}

/** A plugin finds its own capabilities first, even one from `plugins.load()`, whose names nobody else can find. */
function calleesOf({ catalogue, route }: Call): Catalogue {
  const callees = catalogue.callees ?? catalogue;
  return {
    callees,
    plugin: (id) => callees.plugin(id),
    resolve: (name, now) => route.plugin.routes.get(name) ?? callees.resolve(name, now),
  };
}

function namesOf({ userId, sessionId, runId }: Scope): CallOptions {
  return runId ? { runId } : whoOf(userId || undefined, sessionId || undefined);
}

function addUsage(context: CallContext, usage: Amounts): void {
  if (Object.keys(usage).length > 0) context.calleeUsage = sumOf(context.calleeUsage ?? {}, usage);
}

/** A refusal is thrown. So is a fault of the kernel's own, whose text the supervisor keeps from plugins. */
function shownTo({ isRefused }: Parent, result: CallResult): CallResult {
  const { error } = result;
  if (!error || !(isRefused || error.code === "INTERNAL" || error.code === "STORE_FAILED")) return result;
  throw new GloveboxError(error.code, error.message);
}

/** An attempt, a job and a choice of steps are the application's or a run's to ask for. */
export function requireCallable({ kind, plugin, capability }: Route): void {
  if (kind === "plain" && plugin.manifest.type !== "reasoner") return;
  const problem = "belongs to an evaluator, an executor or a reasoner, or makes hidden answers";
  throw new GloveboxError("PERMISSION_DENIED", `${capability.id} ${problem}, so no plugin or script can call it.`);
}

/** A run's actions are its steps, so a nested call is not one. */
function countsOfNested({ plugin, capability }: Route): Amounts {
  const { actions: _, ...counts } = countsOf(plugin.manifest, capability);
  return counts;
}

/** Charges what the manifest says before the call starts, so that many at once cannot pass the budget. */
export function chargeBefore(budget: Budget, route: Route): void {
  const counts = Object.entries(countsOfNested(route));
  for (const name of [...counts.map(([name]) => name), ...route.capability.usage]) budget.requireLeft(name);
  for (const [name, amount] of counts) budget.charge(name, amount);
}

/** Charges what the callee reports beyond what has been charged already. */
export function chargeAfter(budget: Budget, route: Route, reported: Amounts, metered: Amounts = {}): void {
  const charged = sumOf(countsOfNested(route), metered);
  for (const [name, amount] of Object.entries(atLeast(charged, forBudget(reported)))) {
    const more = amount - (Object.hasOwn(charged, name) ? (charged[name] ?? 0) : 0);
    if (more > 0) budget.charge(name, more);
  }
}
