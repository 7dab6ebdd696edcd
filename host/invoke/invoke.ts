// The only caller of a pool. Whatever runs a plugin's code, for any purpose, comes through `invoke`.

import { type ErrorInfo, errorInfo, GloveboxError } from "../../src/errors.ts";
import { type CallFacts, headOf, type Operation } from "../../src/protocol/payloads.ts";
import { isObject } from "../../src/values/json.ts";
import type { LogLine } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import { requireUnmarked, requireWalls } from "../authority/guard.ts";
import { HeldMemory } from "../budget/held.ts";
import { NO_SPENDING } from "../budget/run-budget.ts";
import { mapStack } from "../packages/index.ts";
import type { LoadedPlugin, Log } from "../registry/plugin.ts";
import { runtimeOf } from "../runtimes/index.ts";
import { CallContext, type CallSetup, type ServiceEnvironment } from "../services/context.ts";
import { readJson } from "../services/json.ts";
import type { Services } from "../services/services.ts";
import type { Outcome, Supervisor } from "../supervisor/index.ts";
import type { Driver } from "./driver.ts";
import { Marker } from "./marker.ts";

export interface Invocation extends CallSetup {
  operation: Operation;
  capability?: string;
  /** As JSON text. */
  inputs?: string;
  /** Default: just the scope's ids. */
  facts?: CallFacts | undefined;
  /** Default: the plugin's own deadline. */
  timeoutMs?: number | undefined;
  signal?: AbortSignal | undefined;
  /** Runs once the call has a process. What it throws ends the call. */
  onStart?(): void;
  /** For a nested call: the calls that wait for it. */
  callers?: CallContext[];
  /** The plugin whose status should tell whether this code started. */
  loaded?: LoadedPlugin;
}

/** What came back, before any check of its form. */
export interface Answer {
  call: CallContext;
  /** The JSON that the plugin returned, unless there is an `error`. */
  value?: unknown;
  error?: ErrorInfo;
  /** Another call caused the error, or this one never began. */
  isBlameless?: boolean;
}

/** A call to one of a plugin's methods other than `execute`. */
export type Question = Omit<Invocation, "plugin" | "inputs"> & { inputs?: unknown; onEnd?(call: CallContext): void };

/** By runtime. They use services, which a descriptor in `runtimes/` may not import. */
const DRIVERS: Partial<Record<string, () => Promise<Driver>>> = {
  mcp: () => import("../services/server/index.ts"),
  python: async () => (await import("./python.ts")).driver,
  worker: async () => (await import("./worker.ts")).driver,
};

export class Invoker {
  readonly environment: ServiceEnvironment;
  /** Tells the application's hooks of a line. */
  readonly log: Log;
  readonly marker: Marker;
  readonly #services: Services;
  readonly #drivers = new Map<string, Driver | undefined>();

  constructor(services: Services, supervisor: Supervisor, log: Log) {
    this.marker = new Marker(services.environment, supervisor);
    this.environment = services.environment;
    this.log = log;
    this.#services = services;
  }

  async loadDriver(runtime: string): Promise<void> {
    this.#drivers.set(runtime, await DRIVERS[runtime]?.());
  }

  /** What the call wrote stays staged until `use` has ended. */
  async invoke<T>(invocation: Invocation, use: (answer: Answer) => T | Promise<T>): Promise<T> {
    const { plugin, scope, operation, capability = "", inputs = "{}", signal, onStart, loaded } = invocation;
    const { userId, sessionId, runId } = scope;
    const { facts = { userId, sessionId, runId, maxTokens: invocation.caller?.maxTokens } } = invocation;
    requireWalls(plugin.manifest, plugin.authority, this.environment.walls());
    const { runtime } = plugin.manifest;
    if (DRIVERS[runtime] && !this.#drivers.has(runtime)) await this.loadDriver(runtime);
    const driver = this.#drivers.get(runtime);
    const { needsJail, placement } = runtimeOf(plugin.manifest);
    const isUnwalled = needsJail && !this.environment.walls().jail;
    // `start` is given nothing and gives nothing. What leaves a sealed call is for its evaluation to decide.
    const carriesData = operation !== "start" && !invocation.privateAccess;
    if (isUnwalled && carriesData) {
      requireUnmarked(plugin.authority, scope, "be called with no jail");
      invocation = { ...invocation, isUnwalled };
    }
    const marking = carriesData && this.marker.mark(invocation);
    if (marking) await marking;
    let call = new CallContext(this.#services, invocation);
    const restart = () => {
      const earlier = call;
      // Private bytes enter one process only. The kernel does not see what a server or unwalled code has done.
      const isUnseen = placement === "lasting" || isUnwalled;
      if (earlier.hasHadEffect || earlier.privateAccess || isUnseen || driver?.writesUnseen?.(earlier))
        return undefined;
      void earlier.end();
      call = new CallContext(this.#services, invocation);
      call.follow(earlier);
      return call;
    };
    const head = headOf(operation, capability, facts);
    const timeoutMs = invocation.timeoutMs ?? plugin.settings.timeoutMs;
    if (loaded?.phase === "idle") loaded.phase = "initializing";
    const plan = driver && driver.needsPlan?.(call) !== false ? () => driver.plan(call) : undefined;
    let outcome = await plugin.pool.run({
      scope,
      head,
      inputs,
      timeoutMs,
      signal,
      onStart,
      handler: call,
      restart,
      plan,
      callers: invocation.callers,
    });
    if (loaded && loaded.phase !== "started") loaded.phase = phaseAfter(outcome);
    try {
      const after = driver?.afterCall?.(call);
      if (after) outcome = await after.then(() => outcome, errorInfo);
      // The operator may have lifted the mark while the call ran.
      if (marking) await this.marker.mark(invocation);
      let answer = typeof outcome === "string" ? readReturned(outcome, call) : readFailure(outcome, call);
      if (driver?.adapt && operation === "execute") answer = adapted(await answer, driver);
      const used = use(answer instanceof Promise ? await answer : answer);
      return used instanceof Promise ? await used : used;
    } finally {
      const ending = call.end();
      if (ending) await ending;
    }
  }

  /** Gives the value that the method returned, or throws. */
  async ask(loaded: LoadedPlugin, { inputs = {}, onEnd, ...question }: Question): Promise<unknown> {
    const plugin = await loaded.prepare();
    const caller = { onLog: (line: LogLine) => this.log(line, plugin.producer), ...question.caller };
    const invocation = { ...question, loaded, caller, plugin, inputs: JSON.stringify(inputs) };
    const { call, value, error } = await this.invoke(invocation, (answer) => answer);
    onEnd?.(call);
    if (error) throw new GloveboxError(error.code, error.stack ? `${error.message}\n${error.stack}` : error.message);
    return value;
  }

  /** Makes sure that the plugin imports and starts. */
  async start(loaded: LoadedPlugin, scope: Scope, signal?: AbortSignal): Promise<void> {
    try {
      await this.ask(loaded, { operation: "start", scope, signal, budget: NO_SPENDING });
    } catch (cause) {
      const { code, message } = errorInfo(cause);
      if (code !== "TIMEOUT" && code !== "MEMORY_LIMIT" && code !== "CRASHED") throw cause;
      loaded.phase = "failed";
      const problem = `${loaded.manifest.id} did not get through its top level and start() (${code})`;
      throw new GloveboxError("LOAD_FAILED", `${problem}: ${message}`, { cause });
    }
  }
}

/** Gives a promise only for a large text. */
function readReturned(text: string, call: CallContext): Answer | Promise<Answer> {
  const unfinished = call.unfinished();
  const failed = (error: unknown): Answer => ({ call, error: errorInfo(error) });
  // A plugin's own account of its failure says more.
  const answer = (value: unknown) =>
    unfinished && !(isObject(value) && value.error) ? failed(unfinished) : { call, value };
  try {
    const hold = (bytes: number) => void call.state(HeldMemory).take(bytes);
    const { limits, store } = call.environment;
    const value = readJson(text, { subject: "result", limits, scope: call.scope, tenantId: store.tenant?.id, hold });
    return value instanceof Promise ? value.then(answer, failed) : answer(value);
  } catch (error) {
    return failed(error);
  }
}

async function adapted({ call, value, ...rest }: Answer, driver: Driver): Promise<Answer> {
  try {
    return rest.error ? { call, ...rest } : { call, value: await driver.adapt?.(value, call) };
  } catch (error) {
    return { call, error: errorInfo(error) };
  }
}

function readFailure(outcome: Exclude<Outcome, string>, call: CallContext): Answer {
  const { code, pluginCode, blameless } = outcome;
  // A run, or a folder of plugins, loads many at once.
  const message = code === "LOAD_FAILED" ? `${call.plugin.manifest.id}: ${outcome.message}` : outcome.message;
  const stack = outcome.stack && mapStack(call.plugin.bundle, outcome.stack);
  const error = { code, message, ...(pluginCode !== undefined && { pluginCode }), ...(stack && { stack }) };
  return { call, error, isBlameless: blameless };
}

function phaseAfter(outcome: Outcome): LoadedPlugin["phase"] {
  if (typeof outcome === "string" || outcome.code === "PLUGIN_THREW") return "started";
  return outcome.code === "LOAD_FAILED" ? "failed" : "idle";
}
