import type { Json } from "../values/json.ts";
import type { Context } from "./context.ts";
import type { Plugin } from "./plugin.ts";

/** A `job_spec` that the kernel has checked. Its inputs are already in the job's own workspace. */
export interface Job {
  command: [program: string, ...args: string[]];
  /** Workspace paths. When the job has ended, the kernel stores these, `stdout.txt` and `stderr.txt`. */
  outputs: string[];
  env: Record<string, string>;
  /** The workspace paths of the staged artifacts. */
  inputs: string[];
  /** Always set for `executeJob`. */
  timeoutSeconds?: number;
  resources: { cpus: number; memoryMb?: number };
  /** Only for the `submit` of an `unjailed` executor. */
  launch?: Launch;
}

/** How to run a job on any machine that shares the kernel's files. */
export interface Launch {
  /** A bash script. It runs the job at most once, in a jail and within its time, and records how it ended. */
  script: string;
  /** It has begun already, so the job must not be submitted again even if the scheduler has forgotten it. */
  hasStarted: boolean;
  /** The kernel's variables that say which cluster to use, for the scheduler's commands. */
  env: Record<string, string>;
}

/** How a job ended. What `ctx.exec` gives is one. */
export interface JobResult {
  /** Leave it out where the `launch` script has recorded it. */
  exitCode?: number;
  /** Where these are empty or absent, the workspace's `stdout.txt` and `stderr.txt` count. */
  stdout?: string;
  stderr?: string;
  /** The scheduler ended it, for passing this limit. */
  exceeded?: "time" | "memory";
  /** It failed for a reason other than its exit code. */
  error?: { code: string; message: string };
  observations?: Record<string, unknown>;
}

export type JobState = "pending" | "running" | "done";

type Awaitable<T> = T | Promise<T>;

/** Runs a job within one call. */
export interface DirectExecutor extends Pick<Plugin, "start" | "stop" | "estimateCost"> {
  executeJob(job: Job, ctx: Context): Awaitable<JobResult>;
}

/** Hands a job to something that outlasts a call. Each method is a call of its own, perhaps in a new process. */
export interface SchedulingExecutor<Handle> extends Pick<Plugin, "start" | "stop" | "estimateCost"> {
  /** A second call with the same `key` must find the same job. The kernel stores what it returns, as JSON. */
  submit(job: Job, key: string, ctx: Context): Awaitable<Handle>;
  poll(handle: Handle, ctx: Context): Awaitable<JobState>;
  cancel(handle: Handle, ctx: Context): Awaitable<void>;
  /** Brings the job's files into the workspace, if they are not there. */
  collectOutputs(handle: Handle, ctx: Context): Awaitable<JobResult>;
  /** Amounts by name, as in `resourceUsage`. */
  collectUsage?(handle: Handle, ctx: Context): Awaitable<Record<string, number>>;
  /** Runs last, however the job ended. The kernel then erases the workspace. */
  cleanup?(handle: Handle, ctx: Context): Awaitable<void>;
}

/** What the kernel asks of an executor. `describe` says whether it is one that submits. */
export type JobRequest =
  | { method: "describe" }
  | { method: "executeJob"; job: Job }
  | { method: "submit"; job: Job; key: string }
  | { method: "poll" | "cancel" | "collectOutputs" | "collectUsage" | "cleanup"; handle: Json };

export interface ExecutorPlugin extends Plugin {
  serveJob(request: JobRequest, ctx: Context): unknown;
}

const NEEDED = ["submit", "poll", "cancel", "collectOutputs"] as const;

/** Makes a plugin whose manifest has `type: executor`. Export the result as the entry point's default. */
export function defineExecutor<Handle>(executor: DirectExecutor | SchedulingExecutor<Handle>): ExecutorPlugin {
  const methods = executor as DirectExecutor & SchedulingExecutor<Json>;
  const submits = typeof methods.executeJob !== "function";
  const missing = NEEDED.filter((name) => typeof methods[name] !== "function");
  if (submits && missing.length > 0) {
    throw new Error(`An executor needs executeJob(), or else ${missing.map((name) => `${name}()`).join(", ")}.`);
  }
  return {
    start: methods.start?.bind(methods),
    stop: methods.stop?.bind(methods),
    estimateCost: methods.estimateCost?.bind(methods),
    execute: () => ({ error: 'This plugin is an executor. Add "type: executor" to its manifest.' }),
    serveJob(request, ctx) {
      if (request.method === "describe") return { submits };
      if (request.method === "executeJob") return methods.executeJob(request.job, ctx);
      if (request.method === "submit") return methods.submit(request.job, request.key, ctx);
      return methods[request.method]?.(request.handle, ctx);
    },
  };
}
