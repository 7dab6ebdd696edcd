// What a job is for, and how it ended.
import * as z from "zod";
import { type ErrorInfo, GloveboxError } from "../../src/errors.ts";
import type { Limits } from "../../src/limits.ts";
import type { Job } from "../../src/sdk/executor.ts";
import { formatPath, type JsonObject } from "../../src/values/json.ts";
import type { CallResult } from "../../src/values/result.ts";
import { cut } from "../../src/values/text.ts";
import type { NewArtifact, StagedContent } from "../store/index.ts";
import type { JobFolder } from "./folder.ts";
import type { Commands, Outcome } from "./launcher.ts";

export type Stage = (content: string | AsyncIterable<Uint8Array>) => Promise<StagedContent>;

/** A result whose artifacts are not stored yet. */
export interface Harvest
  extends Partial<Pick<CallResult, "metrics" | "observations" | "resourceUsage" | "logs" | "error">> {
  drafts: NewArtifact[];
}

/** What a job is for: a program that a `job_spec` names, or a plugin's step that a contract has placed. */
export interface Work {
  job: Job;
  /** It can run only through the launcher. */
  needsLaunch: boolean;
  /** The granted folders that its jail would show, as of now. */
  folders(): string[];
  stageInputs(folder: JobFolder): Promise<void>;
  commands(folder: JobFolder, granted: string[]): Promise<Commands>;
  /** `stage` hashes content into the store. Its caller frees whatever is not kept. */
  harvest(folder: JobFolder, ending: Ending, stage: Stage): Promise<Harvest>;
}

const JOB_RESULT = z.strictObject({
  exitCode: z.int().optional(),
  stdout: z.string().optional(),
  stderr: z.string().optional(),
  exceeded: z.enum(["time", "memory"]).optional(),
  error: z.strictObject({ code: z.string().max(128), message: z.string().min(1) }).optional(),
  observations: z.record(z.string(), z.unknown()).default({}),
});

/** How a job ended. It has an `exitCode`, an `error`, or both. */
export interface Ending {
  exitCode?: number;
  /** Why it was stopped, or never ran. */
  error?: ErrorInfo;
  stdout?: string;
  stderr?: string;
  observations?: JsonObject;
  usage?: Record<string, number>;
}

/** Combines what the executor reported with what the launcher recorded. */
export function readEnding(reported: unknown, outcome: Outcome | undefined, job: Job, limits: Limits): Ending {
  const parsed = JOB_RESULT.safeParse(reported);
  if (!parsed.success) {
    const [issue] = parsed.error.issues;
    const problem = `${formatPath("The executor's result", issue?.path ?? [])}: ${issue?.message}.`;
    throw new GloveboxError("INVALID_RESULT", cut(problem, limits.errorBytes));
  }
  const { exceeded, error, observations, ...rest } = parsed.data;
  const ending: Ending = { ...rest, observations: observations as JsonObject };
  if (outcome?.kind === "exited") ending.exitCode = outcome.exitCode;
  const failed = (code: ErrorInfo["code"], message: string, pluginCode?: string): Ending => ({
    ...ending,
    error: { code, message: cut(message, limits.errorBytes), ...(pluginCode && { pluginCode }) },
  });

  if (outcome?.kind === "jail") {
    const fix = "Give the compute nodes bubblewrap at the same path as here, and allow user namespaces there.";
    return failed("JAIL_MISSING", `The job was not run: its node cannot make a jail (${outcome.problem}).\n${fix}`);
  }
  if (outcome?.kind === "time") return failed("TIMEOUT", `The job ran past its ${job.timeoutSeconds} s.`);
  if (exceeded === "time") return failed("TIMEOUT", "The job ran past the scheduler's time limit.");
  if (exceeded) return failed("MEMORY_LIMIT", "The job ran out of memory. Ask for more in resources.memory_mb.");
  if (error) return failed("PLUGIN_FAILED", error.message, error.code);
  if (ending.exitCode !== undefined) return ending;
  if (outcome) return failed("PLUGIN_FAILED", "The job was stopped from outside, by its scheduler.", "JOB_LOST");
  const causes = "It was killed or never started, or its node does not share the jobs folder in the data folder.";
  return failed("PLUGIN_FAILED", `The job left no exit status. ${causes}`, "JOB_LOST");
}
