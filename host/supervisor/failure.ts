import type { ErrorInfo } from "../../src/errors.ts";
import type { Limits } from "../../src/limits.ts";
import { ProtocolError } from "../../src/protocol/frames.ts";
import { GUEST_CODES } from "../../src/protocol/payloads.ts";
import { cut } from "../../src/values/text.ts";

const MAX_CODE_BYTES = 128;

/** A process's account of a failed call. Only a refusal that the kernel really made can carry the kernel's codes. */
export function parseFailure(text: string, refusals: Map<number, ErrorInfo> | undefined, limits: Limits): ErrorInfo {
  // Escapes can make a text six times as long.
  if (text.length > 16 * limits.errorBytes + 4096) throw new ProtocolError("an oversized failure");
  const { code, message, pluginCode, stack, refused } = parseObject(text);
  if (!GUEST_CODES.includes(code) || typeof message !== "string") throw new ProtocolError("a malformed failure");

  const refusal = refusals?.get(refused);
  const error: ErrorInfo = refusal ? { ...refusal } : { code, message: cut(message, limits.errorBytes) };
  if (!refusal && typeof pluginCode === "string") error.pluginCode = cut(pluginCode, MAX_CODE_BYTES);
  if (typeof stack === "string") error.stack = stack.slice(-limits.errorBytes);
  return error;
}

// The parser's own error quotes the text, and would carry it to the callers of every other call in the process.
function parseObject(text: string): ReturnType<typeof Object> {
  try {
    return Object(JSON.parse(text));
  } catch {
    throw new ProtocolError("a malformed failure");
  }
}
