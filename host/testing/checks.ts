// What the kernel and the sandbox check around a call, for a direct test.

import { type ErrorInfo, errorInfo, GloveboxError, messageOf } from "../../src/errors.ts";
import type { Capability, Manifest } from "../../src/formats/manifest.ts";
import { type CheckedResult, compileResult } from "../../src/formats/result.ts";
import { requireBytes, requireParts } from "../../src/formats/sent-json.ts";
import { suggest } from "../../src/formats/wording.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import { causesOf } from "../../src/values/causes.ts";
import { describeFault, findJsonFault, isObject } from "../../src/values/json.ts";
import { countParts } from "../../src/values/parts.ts";
import { readTestFile, type TestCallOptions } from "./shared.ts";

export function capabilityOf({ id, capabilities }: Manifest, name: string): Capability {
  const found = capabilities.find((each) => each.id === name || each.aliases.includes(name));
  if (found) return found;
  const known = capabilities.map((each) => each.id);
  throw new GloveboxError("NOT_FOUND", `${id} has no capability ${name}. ${suggest(name, known)}`);
}

export function artifactFaults({ id, artifactInputs }: Capability, { artifacts = {} }: TestCallOptions): string[] {
  const known = Object.keys(artifactInputs);
  const absent = known.filter((key) => artifactInputs[key]?.required && !Object.hasOwn(artifacts, key));
  const wrong = Object.entries(artifacts).flatMap(([key, file]) => {
    if (!known.includes(key)) return `${id} takes no artifact ${key}. ${suggest(key, known)}`;
    const [wanted, { kind }] = [artifactInputs[key]?.kind, readTestFile(key, file)];
    return wanted && kind && wanted !== kind ? `The artifact ${key} must be of the kind ${wanted}, not ${kind}.` : [];
  });
  return [...absent.map((key) => `${id} needs the artifact ${key}. Pass it in the option artifacts.`), ...wrong];
}

export function toJson(value: unknown, root: string, code: ErrorInfo["code"]): string {
  const fault = findJsonFault(value ?? null, DEFAULT_LIMITS.valueDepth);
  if (fault) throw new GloveboxError(code, `${describeFault(root, fault)}.`);
  return JSON.stringify(value ?? null);
}

/** The kernel's own check, on what the sandbox would have sent it. */
export function checkResult(capability: Capability, returned: unknown): CheckedResult {
  const sent = isObject(returned) ? { ...returned } : returned;
  if (isObject(sent) && sent.error instanceof Error) {
    const { pluginCode: code, message } = describeThrown(sent.error);
    sent.error = { code, message };
  }
  if (isObject(sent) && Array.isArray(sent.artifacts)) {
    sent.artifacts = sent.artifacts.map((artifact: unknown, index) => {
      const { content, ...fields } = Object(artifact);
      if (typeof content === "string" || content instanceof Uint8Array || Symbol.asyncIterator in Object(content))
        return fields;
      const problem = `result.artifacts[${index}].content must be a string, a Uint8Array or a stream of bytes.`;
      throw new GloveboxError("INVALID_RESULT", problem);
    });
  }
  const text = toJson(sent, "result", "INVALID_RESULT");
  const asResult = { subject: "result", limits: DEFAULT_LIMITS } as const;
  requireBytes(Buffer.byteLength(text), asResult);
  requireParts(countParts(text), asResult);
  return compileResult(capability, DEFAULT_LIMITS)(JSON.parse(text));
}

export function describeThrown(thrown: unknown): ErrorInfo {
  if (thrown instanceof GloveboxError) return errorInfo(thrown);
  const { code, stack } = Object(thrown);
  const message = messageOf(thrown);
  return {
    code: "PLUGIN_THREW",
    message: message + causesOf(thrown, message),
    stack,
    ...(code && { pluginCode: String(code) }),
  };
}
