// Joins a call to the life of a job. It is loaded when the first job is.

import { randomUUID } from "node:crypto";
import { GloveboxError } from "../../src/errors.ts";
import { LOG_LINE_BYTES } from "../../src/protocol/payloads.ts";
import type { CallResult } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import { overruled } from "../budget/costs.ts";
import { JobFolder } from "../executors/folder.ts";
import { JobRun } from "../executors/job.ts";
import { launchOf } from "../executors/launcher.ts";
import { type Ask, type Saved, Submission } from "../executors/lifecycle.ts";
import { placedWork } from "../executors/placed.ts";
import { programWork } from "../executors/program.ts";
import type { Invoker, Question } from "../invoke/invoke.ts";
import type { LoadedPlugin } from "../registry/plugin.ts";
import type { CallContext } from "../services/context.ts";
import { jobFolder, nameOf } from "../services/stores/places.ts";
import { type Call, callerOf } from "./call.ts";
import type { CallOptions } from "./options.ts";

/** Runs an executor's `job_spec`, or for a placed step the call itself. */
export async function runJob(call: Call): Promise<CallResult> {
  const { invoker, route, plugin, scope, text: inputs, facts, options, step, closing } = call;
  const { environment } = invoker;
  const { store, limits } = environment;
  const { durability, placement } = step ?? {};
  const artifacts = facts.artifacts ?? {};
  // A placed step's code runs in the job, and so never comes to `invoke`.
  if (placement) await invoker.marker.mark({ plugin, scope, capability: route.capability.id, signal: options.signal });
  const loaded = placement?.executor ?? route.plugin;
  const executor = await loaded.prepare();
  const work = placement
    ? placedWork(environment, { ...placement, route, plugin, scope, inputs, artifacts })
    : programWork(environment, plugin, scope, JSON.parse(inputs).job_spec, artifacts);
  const key = nameOf(durability?.key ?? randomUUID());
  const folder = await JobFolder.open(jobFolder(store.dataDir, scope, key), !!durability?.saved, scope, store, limits);

  const logs: CallResult["logs"] = [];
  const counted: CallResult["resourceUsage"] = {};
  let logRoom = limits.logBytes;
  const onEnd = (context: CallContext) => {
    // One job may have any number of calls, and has the room of one for its logs.
    for (const line of context.logs) {
      logRoom -= line.message.length + LOG_LINE_BYTES;
      if (logRoom >= 0) logs.push(line);
    }
    for (const [name, amount] of Object.entries(context.usage ?? {})) counted[name] = (counted[name] ?? 0) + amount;
  };
  const complete = (result: CallResult) => ({
    ...result,
    logs: [...logs, ...result.logs],
    resourceUsage: overruled(result.resourceUsage, counted),
  });
  const caller = callerOf(call);
  const question = { ...step?.setup, scope, caller, facts: placement ? undefined : facts, onEnd };
  const { signal, release } = stopSignal(options, durability ? undefined : closing);
  try {
    const job = new JobRun({
      ...{ environment, executor, scope, key, folder, work, signal, durability },
      ask: asker(invoker, loaded, folder, question),
      parents: [...Object.values(artifacts).map(({ id }) => id), ...(step?.parents ?? [])],
      privateNames: step?.privateNames,
      keep: (result, hidden) => step?.keepInSteps(complete(result), hidden),
      warn: (message) => logs.push({ plugin: executor.manifest.id, call: null, level: "warn", message }),
    });
    return complete(await job.run());
  } finally {
    release();
  }
}

/** Cancels a job that a run has submitted and will not pick up. Gives what went wrong, if anything. */
export async function abandonJob(
  invoker: Invoker,
  executor: LoadedPlugin,
  scope: Scope,
  saved: Saved,
): Promise<string | undefined> {
  const { store, limits } = invoker.environment;
  const folder = await JobFolder.open(jobFolder(store.dataDir, scope, saved.key), true, scope, store, limits);
  const submission = new Submission(asker(invoker, executor, folder, { scope }), folder, saved);
  const problem = await submission.cancel();
  await submission.cleanup();
  return problem;
}

function asker(
  invoker: Invoker,
  executor: LoadedPlugin,
  folder: JobFolder,
  question: Omit<Question, "operation">,
): Ask {
  return (inputs, limits) => {
    const job = { home: folder.home, isLaunched: launchOf(folder) !== undefined };
    return invoker.ask(executor, { ...question, ...limits, operation: "job", inputs, job });
  };
}

/** A caller's `timeoutMs` bounds the whole job. */
function stopSignal({ signal: given, timeoutMs }: CallOptions, closing: AbortSignal | undefined) {
  const controller = new AbortController();
  const cancel = () => controller.abort(new GloveboxError("CANCELLED", "The job was cancelled."));
  const expire = () => controller.abort(new GloveboxError("TIMEOUT", `The job ran past the caller's ${timeoutMs} ms.`));
  const sources = [given, closing].filter((each) => each !== undefined);
  for (const source of sources) source.addEventListener("abort", cancel);
  if (sources.some(({ aborted }) => aborted)) cancel();
  const timer = timeoutMs && timeoutMs < 2 ** 31 ? setTimeout(expire, timeoutMs) : undefined;
  const release = () => {
    clearTimeout(timer);
    for (const source of sources) source.removeEventListener("abort", cancel);
  };
  return { signal: controller.signal, release };
}
