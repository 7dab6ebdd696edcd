// A call that has passed the pipeline's checks, as each of its kinds gets it.

import type { CallFacts } from "../../src/protocol/payloads.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { CallResult } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Budget } from "../budget/run-budget.ts";
import type { SealedCalls, SealedStep } from "../evaluations/sealed.ts";
import type { Durability } from "../executors/job.ts";
import type { Placement } from "../executors/placed.ts";
import type { Invoker } from "../invoke/invoke.ts";
import type { PreparedPlugin, Route } from "../registry/plugin.ts";
import type { Catalogue } from "../registry/registry.ts";
import type { CallContext, Caller, CallSetup, Span } from "../services/context.ts";
import type { Steps } from "../store/turns.ts";
import { observe } from "./hooks.ts";
import { type CallOptions, handlesOf } from "./options.ts";

/** What only a run may add to a call. */
export interface Step extends SealedStep {
  /** The contract itself lists this step, and no reasoner chose it. */
  isWritten: boolean;
  /** The run's budget, and for a candidate its confinement. */
  setup: Pick<CallSetup, "budget" | "artifacts" | "unprivileged" | "outputShare">;
  /** More parents for its artifacts: a candidate's code. */
  parents: string[];
  /** The names of its outputs that a generator takes. */
  privateNames: string[];
  /** Where the contract has placed an ordinary plugin's step. */
  placement: Placement | undefined;
  /** As `keep`, for `store.writeInSteps`. */
  keepInSteps(...kept: Parameters<SealedStep["keep"]>): Steps;
  /** Lets a job outlast the process. */
  durability: Durability;
}

/** What a nested call has from the call that makes it. */
export interface Parent {
  /** All the calls that wait for it, outermost first. */
  callers: CallContext[];
  /** Counts the calls that the outermost has led to. */
  tree: { calls: number };
  budget: Budget | undefined;
  /** Set if the kernel turned it away, so that the callee never ran. */
  isRefused: boolean;
}

/** Takes a nested call into the pipeline. */
export type Forward = (name: string, inputs: unknown, options: CallOptions, parent: Parent) => Promise<CallResult>;

/** Where a call comes from, if not straight from the application. No option can say any of this. */
export interface Origin {
  /** Told if the kernel turns the call away, so that no plugin runs. */
  onRefused?(): void;
  step?: Step;
  parent?: Parent;
  /** It runs a model's script, which has its own confinement and calls tools by their names. */
  script?: { setup: Step["setup"]; forward: Forward };
}

export interface Call {
  trace: Span | undefined;
  calls: {
    call(catalogue: Catalogue, name: string, given: unknown, options: CallOptions, origin: Origin): Promise<CallResult>;
  };
  catalogue: Catalogue;
  origin: Origin;
  invoker: Invoker;
  sealed: SealedCalls;
  route: Route;
  plugin: PreparedPlugin;
  scope: Scope;
  inputs: JsonObject;
  /** The inputs as text, which nobody can change after their check. */
  text: string;
  facts: CallFacts;
  options: CallOptions;
  step: Step | undefined;
  /** Aborts when the kernel closes. */
  closing: AbortSignal;
}

/** What the caller adds to a call. */
export function callerOf({ options, invoker: { log }, plugin, scope, trace }: Call): Caller {
  const { maxTokens, marksUser, onLog, onProgress, traceId } = options;
  return {
    maxTokens,
    marksUser,
    trace,
    traceId,
    handles: handlesOf(options),
    onProgress: onProgress && ((fraction, message) => void observe("progress", () => onProgress(fraction, message))),
    onLog(line) {
      if (onLog) void observe("logs", () => onLog(line));
      log(line, { digest: plugin.producer.digest, traceId, userId: scope.userId });
    },
  };
}
