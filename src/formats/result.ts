import { type ErrorInfo, GloveboxError } from "../errors.ts";
import { type Limits, limitExceeded } from "../limits.ts";
import { VISIBILITIES, type Visibility } from "../values/artifact.ts";
import { isObject, type JsonObject } from "../values/json.ts";
import { cut } from "../values/text.ts";
import { ARTIFACT_FIELDS, type ArtifactFields, readArtifactFields } from "./artifact-fields.ts";
import type { Capability } from "./capability.ts";
import { compileInputs } from "./schema.ts";
import { describeValue, listOf, quote, suggest } from "./wording.ts";

export interface DescribedArtifact extends ArtifactFields {
  visibility: Visibility;
  /** Positions of earlier artifacts in the same result. */
  parents: number[];
}

/** A plugin's result after every check. */
export interface CheckedResult {
  metrics: Record<string, number>;
  observations: JsonObject;
  /** Each is checked as it is read, since together they may take long. Absent if there are none. */
  artifacts: Iterable<DescribedArtifact> | undefined;
  resourceUsage: Record<string, number>;
  error: ErrorInfo | undefined;
}

const RESULT_FIELDS = ["success", "metrics", "observations", "artifacts", "resourceUsage", "error"];
const OUTPUT_FIELDS = [...ARTIFACT_FIELDS, "parentNames", "visibility"];
const MAX_CODE_BYTES = 128;
/** Each link is a row to store, and a thousand artifacts could have half a million. */
const LINKS_AN_ARTIFACT = 5;
const MAX_USAGE_NAMES = 100;
const MAX_USAGE_NAME_LENGTH = 128;

function invalid(problem: string): never {
  throw new GloveboxError("INVALID_RESULT", problem);
}

function refuseUnknown(given: object, known: string[], path: string): void {
  for (const key in given) {
    if (known.includes(key) || !Object.hasOwn(given, key)) continue;
    invalid(`${path} has the unknown field ${quote(key)}. ${suggest(key, known)}`);
  }
}

/** Makes the check of one capability's results. It throws `INVALID_RESULT` or `LIMIT_EXCEEDED`. */
export function compileResult(capability: Capability, limits: Limits): (result: unknown) => CheckedResult {
  const { outputSchema } = capability;
  const allowance = { bytes: limits.valueBytes, parts: limits.valueParts };
  const checkObservations = outputSchema && compileInputs(outputSchema, "result.observations", allowance);
  return (result) => {
    if (!isObject(result)) {
      invalid(`execute() must return an object such as { observations: { … } }, not ${describeValue(result)}.`);
    }
    refuseUnknown(result, RESULT_FIELDS, "The result");
    const error = readError(result, limits);
    let observations = readTable(result.observations, "observations") as JsonObject;
    if (checkObservations && !error) {
      const checked = checkObservations(observations);
      observations = "faults" in checked ? invalid(checked.faults.join("\n")) : checked.value;
    }
    return {
      metrics: readMetrics(result.metrics, capability),
      observations,
      artifacts: isNone(result.artifacts) ? undefined : readArtifacts(result.artifacts, capability, limits),
      resourceUsage: readReportedUsage(result.resourceUsage, "result.resourceUsage"),
      error,
    };
  };
}

function readTable(value: unknown, field: string): Record<string, unknown> {
  if (value === undefined) return {};
  return isObject(value) ? value : invalid(`result.${field} must be an object, not ${describeValue(value)}.`);
}

function readError({ success, error }: Record<string, unknown>, limits: Limits): ErrorInfo | undefined {
  if (success !== undefined && typeof success !== "boolean") invalid("result.success must be true or false.");
  if (error === undefined || error === null) {
    return success === false ? invalid("A failed result must have an error that says why.") : undefined;
  }
  if (success) invalid("A successful result cannot also have an error.");
  if (isObject(error)) refuseUnknown(error, ["code", "message"], "result.error");
  const { code, message } = isObject(error) ? error : { code: undefined, message: error };
  if (typeof message !== "string" || message === "" || (code !== undefined && typeof code !== "string")) {
    invalid("result.error must be some text, or { code, message } with text in both.");
  }
  const info: ErrorInfo = { code: "PLUGIN_FAILED", message: cut(message, limits.errorBytes) };
  if (code !== undefined) info.pluginCode = cut(code, MAX_CODE_BYTES);
  return info;
}

// The manifest's metric names are unique ignoring case, so a result's are too.
function readMetrics(value: unknown, { id, metrics: declared }: Capability): Record<string, number> {
  if (value === undefined) return {};
  const metrics = readTable(value, "metrics");
  for (const name of Object.keys(metrics)) {
    const number = metrics[name];
    if (!declared.includes(name)) invalid(undeclared(`The metric ${quote(name)}`, "metrics", id, declared));
    if (typeof number !== "number")
      invalid(`The metric ${quote(name)} must be a number, not ${describeValue(number)}.`);
  }
  return metrics as Record<string, number>;
}

/** Amounts by name: a result's `resourceUsage`, or what `estimateCost()` gives. */
export function readUsage(value: unknown, path: string): Record<string, number> {
  if (value === undefined) return {};
  if (!isObject(value)) invalid(`${path} must be an object of numbers, not ${describeValue(value)}.`);
  const names = Object.keys(value);
  if (names.length > MAX_USAGE_NAMES || names.some(({ length }) => length > MAX_USAGE_NAME_LENGTH)) {
    invalid(`${path} can have ${MAX_USAGE_NAMES} names of up to ${MAX_USAGE_NAME_LENGTH} characters. Report fewer.`);
  }
  for (const [name, amount] of Object.entries(value)) {
    if (typeof amount === "number" && amount >= 0) continue;
    invalid(`${quote(name)} in ${path} must be a number of 0 or more, not ${describeValue(amount)}.`);
  }
  return value as Record<string, number>;
}

/** What a plugin says that it used. `llm_tokens` is kept for the kernel's own count, which someone may be billed by. */
export function readReportedUsage(value: unknown, path: string): Record<string, number> {
  const { llm_tokens: tokens, ...usage } = readUsage(value, path);
  return tokens !== undefined ? { ...usage, reported_llm_tokens: tokens } : usage;
}

const isNone = (list: unknown): boolean => list === undefined || (Array.isArray(list) && list.length === 0);

function* readArtifacts(value: unknown, capability: Capability, limits: Limits): Generator<DescribedArtifact> {
  if (!Array.isArray(value)) invalid(`result.artifacts must be an array, not ${describeValue(value)}.`);
  if (value.length > limits.artifactsPerResult) {
    throw limitExceeded(`The result has ${value.length} artifacts`, limits, "artifactsPerResult");
  }
  const earlier = new Map<unknown, number>();
  let links = 0;
  for (const [index, given] of (value as unknown[]).entries()) {
    const path = `result.artifacts[${index}]`;
    if (!isObject(given)) invalid(`${path} must be an object, not ${describeValue(given)}.`);
    refuseUnknown(given, OUTPUT_FIELDS, path);
    const fields = readArtifactFields(given, limits);
    if (typeof fields === "string") invalid(`${path}.${fields}`);
    const { id, artifactOutputs: kinds } = capability;
    if (fields.kind !== null && !kinds.includes(fields.kind)) {
      invalid(undeclared(`The artifact kind ${quote(fields.kind)}`, "artifact_outputs", id, kinds));
    }
    if (earlier.has(fields.name)) invalid(`Two artifacts are named ${quote(fields.name)}. Rename one.`);

    const { parentNames = [], visibility = "research" } = given;
    if (!VISIBILITIES.includes(visibility as Visibility)) {
      invalid(`${path}.visibility is unknown. ${suggest(visibility, VISIBILITIES)}`);
    }
    if (!Array.isArray(parentNames)) invalid(`${path}.parentNames must be an array of names.`);
    links += parentNames.length;
    if (links > LINKS_AN_ARTIFACT * limits.artifactsPerResult) {
      const problem = `The result's parentNames have more than ${LINKS_AN_ARTIFACT} names for each artifact that it may have`;
      throw limitExceeded(problem, limits, "artifactsPerResult");
    }
    const parents = [...new Set(parentNames)].map(
      (name) => earlier.get(name) ?? invalid(`${path}.parentNames has ${quote(name)}, which is no earlier artifact.`),
    );
    earlier.set(fields.name, index);
    yield { ...fields, visibility: visibility as Visibility, parents };
  }
}

function undeclared(what: string, field: string, capability: string, declared: string[]): string {
  const known = declared.length > 0 ? `, which has ${listOf(declared)}` : "";
  return `${what} is not declared. Add it to the ${field} of ${capability} in the manifest${known}.`;
}
