import { messageOf } from "../../src/errors.ts";
import type { Capability } from "../../src/formats/manifest.ts";
import { describeValue } from "../../src/formats/wording.ts";
import { isObject } from "../../src/values/json.ts";
import { argumentName } from "./names.ts";

export interface ToolArguments {
  /** Not yet checked against the schema: the call does that. */
  inputs: Record<string, unknown>;
  /** Logical name → artifact id. */
  artifacts: Record<string, string>;
}

/** Turns a model's arguments into a call's inputs and artifacts. OpenAI sends them as JSON text. */
export function readArguments(capability: Capability, args: unknown): ToolArguments | { faults: string[] } {
  let value = args ?? {};
  try {
    if (typeof value === "string") value = value.trim() === "" ? {} : JSON.parse(value);
  } catch (error) {
    return { faults: [`The arguments are not JSON: ${messageOf(error)}. Send one JSON object.`] };
  }
  if (!isObject(value)) return { faults: [`The arguments must be an object, not ${describeValue(value)}.`] };

  const declared = [...capability.inputSchema.map(({ name }) => name), ...Object.keys(capability.artifactInputs)];
  const names = new Map(declared.map((name) => [argumentName(name), name]));
  const inputs: [string, unknown][] = [];
  const artifacts: [string, string][] = [];
  const faults: string[] = [];
  for (const [argument, item] of Object.entries(value)) {
    const name = names.get(argument) ?? argument;
    if (!Object.hasOwn(capability.artifactInputs, name)) inputs.push([name, item]);
    else if (typeof item === "string") artifacts.push([name, item]);
    else if (item !== undefined) faults.push(`${argument} must be an artifact's id, not ${describeValue(item)}.`);
  }
  return faults.length > 0
    ? { faults }
    : { inputs: Object.fromEntries(inputs), artifacts: Object.fromEntries(artifacts) };
}
