import * as z from "zod";
import { isObject, type Json, type JsonObject } from "../values/json.ts";
import type { Document, Path } from "./document.ts";
import { readProperties } from "./properties.ts";
import type { Property } from "./schema.ts";
import {
  anything,
  data,
  fields,
  id,
  list,
  located,
  name,
  readShape,
  reportRepeats,
  shorthand,
  table,
  text,
} from "./shape.ts";
import { suggest } from "./wording.ts";

export const COUNTS_AS = ["experiment", "training_run", "solver_call"] as const;
export type CountsAs = (typeof COUNTS_AS)[number];

/** The budget names that any plugin may report, beside its own `usage` names. */
export const REPORTED_USAGE = ["cost_usd", "llm_tokens", "training_samples", ...COUNTS_AS];

export interface ArtifactInput {
  /** Absent: any kind. */
  kind?: string;
  required: boolean;
  description: string;
}

export type ToolFields = {
  name: string;
  title?: string;
  description?: string;
  outputSchema?: JsonObject;
  annotations?: JsonObject;
};

export interface Capability {
  id: string;
  description: string;
  aliases: string[];
  /** Empty where there is a `jsonSchema`. */
  inputSchema: Property[];
  /** A full JSON Schema of the inputs, as it was written. */
  jsonSchema?: JsonObject;
  /** Of a wrapped server's tool: its definition, less that schema. */
  tool?: ToolFields;
  /** Where given, it checks `observations`. */
  outputSchema?: Property[];
  inputGuidance: string;
  example?: JsonObject;
  artifactInputs: Record<string, ArtifactInput>;
  /** The kinds that it may return. */
  artifactOutputs: string[];
  metrics: string[];
  countsAs?: CountsAs;
  usage: string[];
  diagnostics: string[];
  /** Code → its fixed message. */
  failureCodes: Record<string, string>;
  generatesTargets: boolean;
  /** It scores only the rows that `ctx.evaluation.select` gives. */
  holdout?: true;
  /** The metrics that a leaderboard ranks from low to high. */
  lowerIsBetter?: string[];
}

const ARTIFACT_INPUT = fields({
  kind: name.optional(),
  required: z.boolean().default(true),
  description: z.string().trim().default(""),
});

const CAPABILITY = fields({
  id,
  description: text,
  aliases: list(id),
  input_schema: anything.optional(),
  json_schema: data.optional(),
  output_schema: anything.optional(),
  input_guidance: z.string().trim().default(""),
  example: data.optional(),
  artifact_inputs: table(shorthand("kind", ARTIFACT_INPUT)),
  artifact_outputs: list(name),
  metrics: list(name),
  counts_as: z.enum(COUNTS_AS).optional(),
  usage: list(name),
  diagnostics: list(name),
  failure_codes: table(text, id),
  generates_targets: z.boolean().default(false),
  holdout: z.boolean().default(false),
  lower_is_better: list(name),
});

/** Reads one entry of `capabilities`. Gives `undefined` if it is too faulty for further checks. */
export function readCapability(document: Document, value: Json, path: Path): Capability | undefined {
  const written = readShape(document, CAPABILITY, value, path);
  // The schemas are read whatever else is wrong, so that one try shows every problem.
  const { input_schema: inputs, output_schema: outputs } = (value ?? {}) as JsonObject;
  const inputSchema = readProperties(document, inputs ?? [], [...path, "input_schema"]);
  const outputSchema = outputs == null ? undefined : readProperties(document, outputs, [...path, "output_schema"]);
  if (!written || !inputSchema) return undefined;

  const capability: Capability = {
    id: written.id,
    description: written.description,
    aliases: written.aliases,
    inputSchema,
    ...(written.json_schema && { jsonSchema: written.json_schema }),
    ...(outputSchema && { outputSchema }),
    inputGuidance: written.input_guidance,
    ...(written.example && { example: written.example }),
    artifactInputs: written.artifact_inputs,
    artifactOutputs: written.artifact_outputs,
    metrics: written.metrics,
    ...(written.counts_as && { countsAs: written.counts_as }),
    usage: written.usage,
    diagnostics: written.diagnostics,
    failureCodes: written.failure_codes,
    generatesTargets: written.generates_targets,
    ...(written.holdout && { holdout: true }),
    ...(written.lower_is_better.length > 0 && { lowerIsBetter: written.lower_is_better }),
  };
  if (written.json_schema && inputs != null) {
    document.report([...path, "json_schema"], "stands instead of input_schema. Remove one of them.");
  }
  checkCapability(document, capability, path);
  return capability;
}

/** The inputs that a capability names. A `json_schema` may admit others too. */
export function inputNames({ inputSchema, jsonSchema }: Pick<Capability, "inputSchema" | "jsonSchema">): string[] {
  return isObject(jsonSchema?.properties) ? Object.keys(jsonSchema.properties) : inputSchema.map(({ name }) => name);
}

function checkCapability(document: Document, capability: Capability, path: Path): void {
  const { metrics, diagnostics, usage, artifactInputs } = capability;
  reportRepeats(document, located(metrics, ...path, "metrics"), { ignoreCase: true });
  reportRepeats(document, located(diagnostics, ...path, "diagnostics"), { ignoreCase: true });
  reportRepeats(document, located(usage, ...path, "usage"));
  for (const [metric, at] of located(capability.lowerIsBetter ?? [], ...path, "lower_is_better")) {
    if (!metrics.includes(metric)) document.report(at, `is not among the metrics. ${suggest(metric, metrics)}`);
  }
  for (const name of inputNames(capability)) {
    if (!Object.hasOwn(artifactInputs, name)) continue;
    document.report(
      [...path, "artifact_inputs", name],
      "is also the name of an ordinary input, and a model passes both as arguments. Rename one.",
    );
  }
}
