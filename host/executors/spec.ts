import { basename, isAbsolute, normalize } from "node:path";
import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { readArtifactFields } from "../../src/formats/artifact-fields.ts";
import { withoutNul as word } from "../../src/formats/shape.ts";
import { quote } from "../../src/formats/wording.ts";
import type { Limits } from "../../src/limits.ts";
import type { Job } from "../../src/sdk/executor.ts";
import { formatPath } from "../../src/values/json.ts";

/** What a job printed. Every result has both. */
export const STREAMS = ["stdout.txt", "stderr.txt"] as const;

const MAX_SECONDS = 366 * 24 * 3600;
const COMMAND = "must be a list of a program and its arguments, as text. No shell reads it";

const JOB_SPEC = z.strictObject({
  command: z.tuple([word.min(1, COMMAND)], word, COMMAND),
  outputs: z.array(word).default([]),
  env: z.record(z.string().regex(/^[A-Za-z_]\w*$/), word).default({}),
  timeout_seconds: z.number().positive().max(MAX_SECONDS).optional(),
  resources: z
    .strictObject({ cpus: z.int32().positive().default(1), memory_mb: z.int32().positive().optional() })
    .prefault({}),
});

function refuse(problem: string): never {
  throw new GloveboxError("INVALID_INPUT", problem);
}

/** `inputs` are the names that the caller gave its artifacts. */
export function readJob(given: unknown, inputs: string[], limits: Limits): Job {
  const parsed = JOB_SPEC.safeParse(given);
  if (!parsed.success) {
    refuse(parsed.error.issues.map(({ path, message }) => `${formatPath("job_spec", path)}: ${message}.`).join("\n"));
  }
  const { command, outputs, env, timeout_seconds: timeoutSeconds, resources } = parsed.data;
  if (outputs.length + STREAMS.length > limits.artifactsPerResult) {
    refuse(`job_spec.outputs has more files than a result may have (limits.artifactsPerResult). Pack them into one.`);
  }
  const names = new Set<string>(STREAMS);
  const collected = outputs.map((path) => inside(path, "The output")).filter((path) => !names.has(path));
  for (const name of collected.map((path) => basename(path))) {
    const fields = readArtifactFields({ name }, limits);
    if (typeof fields === "string") refuse(`An output's ${fields}`);
    if (names.has(name)) refuse(`Two of the job's files would both be the artifact ${quote(name)}. Rename one.`);
    names.add(name);
  }
  const staged = new Set<string>(STREAMS);
  for (const path of inputs.map((name) => inside(name, "The artifact name"))) {
    if (staged.has(path)) refuse(`An artifact cannot be staged as ${quote(path)}: that name is taken. Rename it.`);
    staged.add(path);
  }
  const { cpus, memory_mb: memoryMb } = resources;
  return { command, outputs: collected, env, inputs, timeoutSeconds, resources: { cpus, memoryMb } };
}

function inside(path: string, what: string): string {
  const tidied = normalize(path);
  if (!isAbsolute(tidied) && !/^\.\.?(\/|$)|\/$|\0/.test(tidied)) return tidied;
  return refuse(`${what} ${quote(path)} must be the relative path of a file inside the job's workspace.`);
}
