import * as z from "zod";
import { ARTIFACT_TYPES } from "../values/artifact.ts";
import type { JsonObject } from "../values/json.ts";
import { data, fields, id, list, matching, name, positiveInteger, refused, shorthand, table, text } from "./shape.ts";

const NO_AUTHORITY =
  "A contract cannot give trust, grants or secrets. The operator gives them, with --trust, --grant, --unjailed and --secret.";
const noAuthority = refused(`is not allowed. ${NO_AUTHORITY}`);

const slashed = (value: string): string => value.replaceAll("\\", "/");
const path = matching(/^\P{Cc}+$/u, "Give a path, relative to this file.").transform(slashed);
const pluginPath = z.string(`must be just a path. ${NO_AUTHORITY}`).pipe(path);

const artifactKey = name.refine((key) => !key.includes("/"), 'cannot hold "/", which marks a step\'s file. Rename it.');

const ARTIFACT = fields({
  path,
  kind: name.optional(),
  type: z.enum(ARTIFACT_TYPES).default("dataset"),
  visibility: refused("cannot be set. To keep a file private, give it among an evaluation's targets."),
});

const TARGET = fields({
  path: path.optional(),
  from: matching(/^[^/]+\/[^/\\]+$/, "Name a step and one of its files, as STEP/FILE.").optional(),
})
  .refine((target) => target.path !== undefined || target.from !== undefined, "needs a path, or from: STEP/FILE.")
  .refine((target) => target.path === undefined || target.from === undefined, "has both path and from. Keep one.");

export const SIGNIFICANT_DIGITS = positiveInteger
  .max(17, "must be at most 17, which is all that a number holds.")
  .default(4);
export const HOLDOUT = z
  .number()
  .refine((share) => share >= 0 && share < 1, "must be a share of the rows: 0 or more, and below 1.")
  .optional();
export const BEST = fields({ metric: name, goal: z.enum(["min", "max"]) }).optional();

const EVALUATION = fields({
  evaluator: id,
  targets: table(shorthand("path", TARGET)),
  inputs: data.default(() => ({})),
  artifacts: table(text),
  max_calls: positiveInteger.default(10),
  significant_digits: SIGNIFICANT_DIGITS,
  holdout: HOLDOUT,
  best: BEST,
});

const STEP = fields({
  id,
  capability: id,
  inputs: data.default(() => ({})),
  artifacts: table(text),
  for_each: z
    .array(z.unknown())
    .min(1, "is empty. List the inputs of each call, or remove it.")
    .pipe(list(data) as z.ZodType<JsonObject[], unknown[]>)
    .optional(),
  after: list(id),
  executor: id.optional(),
  resources: fields({ cpus: positiveInteger.default(1), memory_mb: positiveInteger.optional() }).optional(),
}).refine(
  (step) => !step.resources || step.executor !== undefined,
  "has resources, which count only beside executor. A job's own go in its job_spec.",
);

const REASONER = fields({
  plugin: id,
  goal: z.string().trim().default(""),
  inputs: data.default(() => ({})),
  capabilities: list(id),
  max_steps: positiveInteger.default(100),
  candidates: z.boolean().default(false),
});

const CRITERION = fields({
  metric: name,
  min: z.number().optional(),
  max: z.number().optional(),
  evaluation: id.optional(),
  step: id.optional(),
});

/** A run contract as it is written. */
export const CONTRACT = fields({
  name,
  description: z.string().trim().default(""),
  plugins: list(pluginPath),
  artifacts: table(shorthand("path", ARTIFACT), artifactKey),
  evaluations: table(EVALUATION, id),
  steps: list(STEP),
  acceptance: list(CRITERION),
  budget: table(z.number().min(0, "must be 0 or more.")),
  reasoner: REASONER.optional(),
  trust: noAuthority,
  grants: noAuthority,
  unjailed: noAuthority,
  secrets: noAuthority,
});

export type WrittenContract = z.output<typeof CONTRACT>;
