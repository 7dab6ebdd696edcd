import { isObject, type Json, type JsonObject } from "../values/json.ts";
import { describeValue, quote, suggest } from "./wording.ts";

/** What a reasoner's `next()` gave. `fault` says why it is no action; the reasoner is told, and goes on. */
export interface ReadAction {
  capability: string;
  inputs: JsonObject;
  artifacts: Record<string, string>;
  memo?: Json;
  files?: Record<string, string>;
  fault?: string;
}

const FIELDS = ["capability", "inputs", "artifacts", "memo", "plugin", "done"];
const MAX_CAPABILITY_LENGTH = 128;

const isTexts = (value: unknown): value is Record<string, string> =>
  isObject(value) && Object.values(value).every((item) => typeof item === "string");

/** `value` is JSON. Gives `undefined` when the reasoner is done. */
export function readDecision(value: unknown): ReadAction | undefined {
  const blank = { capability: "", inputs: {}, artifacts: {} };
  if (!isObject(value)) {
    return { ...blank, fault: `next() must return an action or { done: true }, not ${describeValue(value)}.` };
  }
  if (value.done === true) return undefined;
  const { capability, inputs = {}, artifacts = {}, plugin } = value;
  const memo = value.memo as Json | undefined;
  const faulty = (fault: string): ReadAction => ({ ...blank, memo, fault });
  const unknown = Object.keys(value).find((key) => !FIELDS.includes(key));
  if (unknown !== undefined)
    return faulty(`The action has the unknown field ${quote(unknown)}. ${suggest(unknown, FIELDS)}`);
  if (typeof capability !== "string" || capability.length > MAX_CAPABILITY_LENGTH) {
    return faulty("The action's capability must be a capability's id.");
  }
  if (!isObject(inputs)) return faulty("The action's inputs must be an object.");
  if (!isTexts(artifacts)) return faulty("The action's artifacts must be an object of artifact ids.");
  const action = { capability, inputs: inputs as JsonObject, artifacts, memo };
  if (plugin === undefined) return action;
  if (isObject(plugin) && isTexts(plugin.files)) return { ...action, files: plugin.files };
  return faulty("The action's plugin must be { files: { name: text } }.");
}
