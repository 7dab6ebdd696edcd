import { type ErrorInfo, GloveboxError } from "../../src/errors.ts";
import { parseJson, refuseRounded, withoutOptionalNulls } from "../../src/formats/json.ts";
import { childOf, keysOf } from "../../src/formats/json-schema.ts";
import type { Capability } from "../../src/formats/manifest.ts";
import { describeValue } from "../../src/formats/wording.ts";
import { type Limits, limitExceeded } from "../../src/limits.ts";
import { findJsonFault, isObject } from "../../src/values/json.ts";
import { countParts } from "../../src/values/parts.ts";
import type { Route } from "../registry/plugin.ts";
import { artifactInputFaults } from "../services/artifact-inputs.ts";
import { argumentName } from "./names.ts";

/** The text is parsed and checked in one piece. This share of the limits is still more than a model can write. */
const TEXT_SHARE = 8;

export interface ToolArguments {
  /** Not yet checked against the schema: the call does that. */
  inputs: Record<string, unknown>;
  /** Logical name → what the model gave for it, not yet checked either. */
  artifacts: Record<string, unknown>;
}

/** Turns a model's arguments into a call's inputs and artifacts. OpenAI sends them as JSON text. */
export function readArguments(capability: Capability, args: unknown, limits: Limits): ToolArguments {
  let value: unknown = args ?? {};
  if (typeof value === "string") value = readText(value, limits);
  if (!isObject(value)) {
    throw new GloveboxError("INVALID_INPUT", `The arguments must be an object, not ${describeValue(value)}.`);
  }

  const declared = [...capability.inputSchema.map(({ name }) => name), ...Object.keys(capability.artifactInputs)];
  const names = new Map(declared.map((name) => [argumentName(name), name]));
  const inputs: [string, unknown][] = [];
  const artifacts: [string, unknown][] = [];
  for (const [argument, item] of Object.entries(value)) {
    const name = names.get(argument) ?? argument;
    if (!Object.hasOwn(capability.artifactInputs, name)) inputs.push([name, item]);
    else if (item !== undefined && item !== null) artifacts.push([name, item]);
  }
  const schema = { type: "object", description: "", properties: capability.inputSchema } as const;
  let given = Object.fromEntries(inputs);
  // The call refuses what is not plain JSON.
  if (!findJsonFault(given, limits.valueDepth)) {
    // Text still had its digits, so there was no need to guess.
    if (typeof args !== "string") refuseRounded(given, schema);
    given = withoutOptionalNulls(given, schema) as typeof given;
  }
  return { inputs: given, artifacts: Object.fromEntries(artifacts) };
}

/** Models send `null` for what they mean to leave out. Only checking tells which of them a `json_schema` admits. */
export async function withoutRefusedNulls(
  route: Route,
  inputs: Record<string, unknown>,
  limits: Limits,
  fairnessKey: string,
  signal?: AbortSignal,
): Promise<Record<string, unknown>> {
  const text = route.kind === "evaluation" || findJsonFault(inputs, limits.valueDepth) ? "" : JSON.stringify(inputs);
  if (!text.includes(":null")) return inputs;
  const { nulls = [] } = await route.checkSchema(inputs, fairnessKey, signal);
  const copy = JSON.parse(text);
  for (const keys of nulls.map(keysOf)) {
    const name = keys.pop() ?? "";
    const parent = keys.reduce(childOf, copy);
    if (isObject(parent) && parent[name] === null) delete parent[name];
  }
  return copy;
}

function readText(text: string, limits: Limits): unknown {
  const [bytes, parts] = [limits.valueBytes / TEXT_SHARE, limits.valueParts / TEXT_SHARE];
  const passed = Buffer.byteLength(text) > bytes ? "valueBytes" : countParts(text, parts) > parts && "valueParts";
  const problem = "Pass large data as an artifact: the text of the arguments is over an eighth of the limit";
  if (passed) throw limitExceeded(problem, limits, passed);
  return text.trim() === "" ? {} : parseJson(text, "The text of the arguments");
}

/** An artifact argument once it has been looked up: its kind, or why it cannot be used. */
export type Lookup = { kind: string | null } | { error: ErrorInfo };

/**
 * A call stops at the first step that fails. A model should learn of all its faults at once, in inputs and artifacts
 * alike, so that one more try is enough.
 */
export async function everyFault(
  route: Route,
  inputs: Record<string, unknown>,
  artifacts: Map<string, Lookup>,
  limits: Limits,
  fairnessKey: string,
): Promise<ErrorInfo | undefined> {
  const checked = findJsonFault(inputs, limits.valueDepth) ? undefined : await route.checkInputs(inputs, fairnessKey);
  const kinds = new Map([...artifacts].map(([name, found]) => [name, "kind" in found ? found.kind : null]));
  const faults = [
    ...(checked && "faults" in checked ? checked.faults : []),
    ...artifactInputFaults(route.capability, kinds),
  ];
  const errors = [...artifacts].flatMap(([name, found]) => ("error" in found ? [{ name, ...found.error }] : []));
  const code = faults.length > 0 ? "INVALID_INPUT" : errors[0]?.code;
  return code && { code, message: [...faults, ...errors.map(({ name, message }) => `${name}: ${message}`)].join("\n") };
}
