import { type Limits, limitExceeded } from "../../src/limits.ts";
import { describeFault, findJsonFault, isObject } from "../../src/values/json.ts";
import { utf8Length } from "../../src/values/text.ts";
import type { GuestCall } from "./call.ts";
import { GuestFault } from "./failure.ts";
import { type Content, chunksOf, isContent } from "./streams.ts";

const UPLOADS_AT_ONCE = 8;

/**
 * Only what JSON would damage is checked here, since the kernel cannot see that afterwards.
 * Every other rule is the kernel's.
 */
export function encodeValue(value: unknown, limits: Limits): string {
  if (value === undefined) return "null";
  const fault = findJsonFault(value, limits.valueDepth);
  if (fault?.kind === "deep") throw tooMuch("The result is nested too deeply", limits, "valueDepth");
  if (fault) throw new GuestFault("INVALID_RESULT", `${describeFault("result", fault)}.`);
  const text = JSON.stringify(value);
  if (text.length * 3 > limits.valueBytes && utf8Length(text) > limits.valueBytes) {
    throw tooMuch("The result is too large. Return large data as an artifact", limits, "valueBytes");
  }
  return text;
}

/** An `execute` result as text. Its artifacts' contents go ahead of it, in chunks. */
export function encodeResult(call: GuestCall, returned: unknown): string | Promise<string> {
  if (!isObject(returned)) return encodeValue(returned, call.limits);
  const result = returned.error instanceof Error ? { ...returned, error: errorFields(returned.error) } : returned;
  const { artifacts } = result;
  if (!Array.isArray(artifacts) || artifacts.length === 0) return encodeValue(result, call.limits);
  if (artifacts.length > call.limits.artifactsPerResult) {
    throw tooMuch(`The result has ${artifacts.length} artifacts`, call.limits, "artifactsPerResult");
  }

  const contents: Content[] = [];
  const described = Array.from(artifacts, (artifact: unknown, index) => {
    const { content, ...description } = isObject(artifact) ? artifact : { content: undefined };
    if (!isContent(content)) {
      const problem = `result.artifacts[${index}].content must be a string, a Uint8Array or a stream of bytes.`;
      throw new GuestFault("INVALID_RESULT", problem);
    }
    contents.push(content);
    return description;
  });
  const text = encodeValue({ ...result, artifacts: described }, call.limits);
  return upload(call, contents).then(() => text);
}

async function upload(call: GuestCall, contents: Content[]): Promise<void> {
  const left = contents.entries();
  const uploadRest = async () => {
    for (const [index, content] of left) {
      for await (const chunk of chunksOf(content)) await call.ask("artifact.write", { index }, chunk);
      await call.ask("artifact.finish", { index });
    }
  };
  await Promise.all(Array.from({ length: UPLOADS_AT_ONCE }, uploadRest));
}

function errorFields({ message, code }: Error & { code?: unknown }): object {
  return { message, code: typeof code === "string" ? code : undefined };
}

function tooMuch(what: string, limits: Limits, name: keyof Limits): GuestFault {
  return new GuestFault("LIMIT_EXCEEDED", limitExceeded(what, limits, name).message);
}
