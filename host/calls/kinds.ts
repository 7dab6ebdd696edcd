// What each kind of call does, once it has passed the pipeline's checks.

import { performance } from "node:perf_hooks";
import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { type CheckedResult, readUsage } from "../../src/formats/result.ts";
import { type CallResult, failedResult } from "../../src/values/result.ts";
import { requireTrust, requireUnmarked } from "../authority/guard.ts";
import { overruled, sumOf } from "../budget/costs.ts";
import { attempt } from "../evaluations/attempt.ts";
import { generate } from "../evaluations/generate.ts";
import type { Answer, Invocation } from "../invoke/invoke.ts";
import type { CallKind } from "../registry/plugin.ts";
import { resolveArtifacts } from "../services/artifact-inputs.ts";
import type { CallContext } from "../services/context.ts";
import { Uploads } from "../services/uploads.ts";
import { eitherOf } from "../store/write-queue.ts";
import { type Call, callerOf } from "./call.ts";
import { chargeAfter, chargeBefore, nestedCalls } from "./nested.ts";

export const KINDS: Record<CallKind, (call: Call) => Promise<CallResult>> = {
  plain: (call) => admit(call)?.then(() => execute(call)) ?? execute(call),

  async job(call) {
    await admit(call);
    return (await import("./job.ts")).runJob(call);
  },

  evaluation({ sealed, route, plugin, inputs, scope, options: { artifacts, timeoutMs, signal }, step }) {
    // Only a run's evaluations are its own. Another's scores are seen in other scopes.
    if (!step) requireUnmarked(plugin.authority, scope, "record an attempt");
    const evaluationId = inputs.evaluation_id as string;
    return attempt(sealed, { route, evaluationId, artifactIds: artifacts, scope, timeoutMs, signal, step });
  },

  generation({ sealed, route, plugin, inputs, scope, options: { artifacts = {}, signal }, step }) {
    if (!step) throw new GloveboxError("INTERNAL", "Only a run's step can make hidden answers.");
    return generate(sealed, { plugin, capability: route.capability, inputs, scope, signal }, artifacts, step);
  },
};

/** Looks up the call's artifacts in its scope, and takes its share of a run's budget. */
function admit(call: Call): Promise<void> | undefined {
  const { invoker, route, inputs, scope, options, step, origin } = call;
  if (options.artifacts || route.takesArtifacts) {
    const takes = route.accepting(Object.keys(options.artifacts ?? {}));
    call.facts.artifacts = resolveArtifacts(invoker.environment.store.artifacts, takes, options.artifacts, scope);
  }
  if (origin.parent?.budget) chargeBefore(origin.parent.budget, route);
  return step?.admit(async () => {
    const { id: capability } = route.capability;
    const question = { ...step.setup, capability, inputs, scope, signal: options.signal };
    const estimate = await invoker.ask(route.plugin, { ...question, operation: "estimateCost" });
    return readUsage(estimate, `estimateCost() of ${capability}`);
  });
}

/** Runs the plugin's `execute`, and again after a crash or a timeout while it has `retries`. */
async function execute(call: Call, retries = call.plugin.settings.retries): Promise<CallResult> {
  const { invoker, route, plugin, scope, text: inputs, facts, options, origin } = call;
  const { step, parent, script } = origin;
  const timeoutMs = Math.min(plugin.settings.timeoutMs, options.timeoutMs ?? Number.POSITIVE_INFINITY);
  const caller = callerOf(call);
  if (plugin.manifest.calls || script) caller.callNested = nestedCalls(call);
  const { signal } = options;
  const setup = parent ? { budget: parent.budget, callers: parent.callers } : (step ?? script)?.setup;
  const [capability, loaded] = [route.capability.id, route.plugin];
  const asked: Invocation = {
    operation: "execute",
    capability,
    plugin,
    scope,
    caller,
    inputs,
    facts,
    timeoutMs,
    signal,
    loaded,
  };
  if (setup) Object.assign(asked, setup);
  const deadline = performance.now() + timeoutMs;
  let answer: Answer | undefined;
  const result = await invoker.invoke(asked, (given) => {
    answer = given;
    return conclude(call, given, deadline);
  });
  const { call: context, isBlameless } = answer as Answer;
  if (!isBlameless) route.plugin.health.record(scope.fairnessKey, result.error?.code, performance.now());
  // It found no process, or no place in the queue.
  const isRefused = !!isBlameless && result.error?.code === "LIMIT_EXCEEDED";
  if (isRefused) invoker.environment.store.tenantUsage?.add(plugin.manifest.id, "calls", -1);
  if (parent) parent.isRefused = isRefused;
  if (isRefused || (isBlameless && result.error?.code === "TIMEOUT")) origin.onRefused?.();
  if (parent?.budget)
    chargeAfter(parent.budget, route, overruled(result.resourceUsage, context.usage ?? {}), context.usage);
  const counted = withCounted(result, context);
  const triesAgain = retries > 0 && (result.error?.code === "CRASHED" || result.error?.code === "TIMEOUT");
  return triesAgain ? withEarlierTry(await execute(call, retries - 1), counted) : counted;
}

/** Checks what the plugin returned. Gives a promise only if there are artifacts to store. */
function conclude(
  call: Call,
  { call: context, value, error }: Answer,
  deadline: number,
): CallResult | Promise<CallResult> {
  const { logs } = context;
  const failed = (thrown: unknown) => failedResult(errorInfo(thrown), logs);
  if (error) return failedResult(error, logs);
  try {
    const checked = call.route.checkResult(value);
    const { metrics, observations, resourceUsage } = checked;
    const success = !checked.error;
    const result: CallResult = { success, metrics, observations, artifacts: [], resourceUsage, logs, durationMs: 0 };
    if (checked.error) result.error = checked.error;
    return checked.artifacts ? storeArtifacts(call, context, checked, result, deadline).catch(failed) : result;
  } catch (thrown) {
    return failed(thrown);
  }
}

async function storeArtifacts(
  { plugin, scope, facts, step, options, closing }: Call,
  context: CallContext,
  { artifacts }: CheckedResult,
  result: CallResult,
  deadline: number,
): Promise<CallResult> {
  const { store } = context.environment;
  const parents = [...Object.values(facts.artifacts ?? {}).map(({ id }) => id), ...(step?.parents ?? [])];
  const drafts = (await context.state(Uploads).drafts(artifacts)).map((draft) => ({ ...draft, parents }));
  if (drafts.some(({ visibility }) => visibility !== "research")) {
    requireTrust(plugin.authority, "mark an artifact as private");
  }
  function* keep() {
    const { shown, hidden } = yield* store.artifacts.addOutputsInSteps(drafts, scope, step?.privateNames);
    const stored = { ...result, artifacts: shown };
    if (step) yield* step.keepInSteps(withCounted(stored, context), hidden);
    return stored;
  }
  // A held store is no verdict on a run, so a step waits as long as any other write, and then its run pauses.
  const patience = { signal: eitherOf(options.signal, closing), deadline: step ? undefined : deadline };
  const write = () => store.writeInSteps(keep, patience);
  return store.artifacts.withRoom(drafts, scope, write, { signal: options.signal, deadline });
}

function withCounted(result: CallResult, { usage, calleeUsage }: CallContext): CallResult {
  if (!usage && !calleeUsage) return result;
  return { ...result, resourceUsage: sumOf(overruled(result.resourceUsage, usage ?? {}), calleeUsage ?? {}) };
}

function withEarlierTry(result: CallResult, earlier: CallResult): CallResult {
  const resourceUsage = sumOf(result.resourceUsage, earlier.resourceUsage);
  return { ...result, resourceUsage, logs: [...earlier.logs, ...result.logs] };
}
