import * as z from "zod";
import { type ErrorInfo, GloveboxError } from "../../src/errors.ts";
import type { Limits } from "../../src/limits.ts";
import type { Job } from "../../src/sdk/executor.ts";
import { formatPath, type JsonObject } from "../../src/values/json.ts";
import { cut } from "../../src/values/text.ts";
import type { Outcome } from "./launcher.ts";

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
  /** Why it did not run to an end of its own. */
  error?: ErrorInfo;
  stdout?: string;
  stderr?: string;
  observations?: JsonObject;
  usage?: Record<string, number>;
}

/** Joins what the executor said to what the launcher recorded. */
export function readEnding(said: unknown, outcome: Outcome | undefined, job: Job, limits: Limits): Ending {
  const parsed = JOB_RESULT.safeParse(said);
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
    const mend = "Give the compute nodes bubblewrap at the same path as here, and allow user namespaces there.";
    return failed("JAIL_MISSING", `The job was not run: its node cannot make a jail (${outcome.problem}).\n${mend}`);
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
