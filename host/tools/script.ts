// Code mode. A script is one call to a built-in plugin, and each tool that it uses is a nested call of that one.
import { type ErrorCode, type ErrorInfo, errorInfo, GloveboxError } from "../../src/errors.ts";
import { limitExceeded } from "../../src/limits.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import { type CallResult, failedResult } from "../../src/values/result.ts";
import type { Forward } from "../calls/call.ts";
import type { Calls } from "../calls/calls.ts";
import type { LoadedPlugin, Route } from "../registry/plugin.ts";
import { fixedArtifacts } from "../services/context.ts";
import { callTool, type ToolCall } from "./call.ts";
import { loadImages } from "./images.ts";
import { withReserved } from "./reply.ts";

const CAPABILITY = "code.run";
/** It reads and makes no artifact. It only passes their ids from tool to tool. */
const CONFINED = {
  unprivileged: "script",
  artifacts: fixedArtifacts([]),
  outputShare: { bytes: 0, artifacts: 0 },
} as const;

export interface Script extends Pick<ToolCall, "catalogue" | "options" | "folder"> {
  source: string;
  /** The plugin that runs scripts. */
  runner: LoadedPlugin;
  /** What `catalogue` offers, by tool name. */
  offered: [string, Route][];
}

/** A tool call that the kernel did not refuse. It has no `outcome` until it ends. */
interface Made {
  name: string;
  outcome?: "succeeded" | ErrorCode;
}

export async function runScript(calls: Calls, script: Script): Promise<CallResult> {
  const { source, runner, offered, catalogue, folder } = script;
  const { artifacts: chosen = {}, ...options } = script.options;
  const { environment } = calls.invoker;
  const { limits, store } = environment;
  if (typeof source !== "string") throw new GloveboxError("INVALID_INPUT", "The script must be text.");
  if (Buffer.byteLength(source) > limits.scriptBytes)
    throw limitExceeded("The script is too long", limits, "scriptBytes");

  const made = new Set<Made>();
  const failures = new Set<string>();
  const artifacts: ArtifactRecord[] = [];
  // The options are for the tools, as in `callTool`. The script itself gets no handle, query or metadata.
  const { memory: _memory, cache: _cache, router: _router, query: _query, metadata: _metadata, ...own } = options;
  const { timeoutMs: _timeoutMs, onProgress: _onProgress, ...forTools } = options;
  const forward: Forward = async (name, args, { signal }, parent) => {
    const call: Made = { name };
    let result: CallResult;
    try {
      const { artifactInputs } = catalogue.resolve(name).capability;
      const taken = Object.fromEntries(
        Object.entries(chosen).filter(([input]) => Object.hasOwn(artifactInputs, input)),
      );
      const given = { ...forTools, artifacts: taken, signal };
      made.add(call);
      result = await callTool(calls, environment, { catalogue, name, args, options: given, folder, parent });
    } catch (error) {
      parent.isRefused = true;
      result = failedResult(errorInfo(error));
    }
    if (parent.isRefused) made.delete(call);
    if (result.error) failures.add(result.error.code);
    if (!signal?.aborted) call.outcome = result.error?.code ?? "succeeded";
    artifacts.push(...result.artifacts);
    // As in a reply to a model, a tool's logs and stack are for the operator.
    const { stack: _stack, ...error } = result.error ?? {};
    return {
      ...result,
      observations: withReserved(result),
      logs: [],
      ...(result.error && { error: error as ErrorInfo }),
    };
  };

  const route = runner.routes.get(CAPABILITY) as Route;
  const slowest = offered.reduce(
    (ms, [, { plugin }]) => Math.max(ms, plugin.spec.settings.timeoutMs),
    limits.timeoutMs,
  );
  const result = await calls.call(
    { resolve: () => route, plugin: () => undefined },
    CAPABILITY,
    { source, tools: offered.map(([name]) => name) },
    { ...own, timeoutMs: options.timeoutMs ?? slowest },
    { script: { setup: CONFINED, forward } },
  );
  if (result.error) return { ...result, error: explained(result.error, [...made], failures) };
  if (artifacts.length === 0) return result;
  const returned = JSON.stringify(result.observations).match(/[0-9a-f]{32}/g);
  const named = new Set(returned);
  result.artifacts = artifacts.filter(({ id }) => named.has(id));
  await loadImages(result.artifacts, (artifact) => store.content.read(artifact));
  return result;
}

/** A script can claim any code, so it keeps a kernel's code only if one of its tools did fail with that. */
function explained({ code, pluginCode = "", message }: ErrorInfo, made: Made[], failures: Set<string>): ErrorInfo {
  const account = `${message}\n${describeCalls(made)}`;
  if (code !== "PLUGIN_FAILED") return { code, message: account };
  if (pluginCode === "INVALID_INPUT" || failures.has(pluginCode))
    return { code: pluginCode as ErrorCode, message: account };
  return { code: "PLUGIN_THREW", message: account, ...(pluginCode && { pluginCode }) };
}

/** So that a model does not do twice what its script did before it failed. */
function describeCalls(made: Made[]): string {
  const counts = new Map<string, number>();
  for (const { name, outcome } of made) {
    const how = outcome === undefined ? "was cut short" : outcome === "succeeded" ? outcome : `failed with ${outcome}`;
    counts.set(`${name} ${how}`, (counts.get(`${name} ${how}`) ?? 0) + 1);
  }
  const lines = [...counts].map(([what, count]) => `- ${what}${count > 1 ? `, ${count} times` : ""}`);
  return lines.length === 0 ? "No tool had run." : ["These tool calls had already happened:", ...lines].join("\n");
}
