// What a process reports about a call, checked and cut to size.
import type { ErrorInfo } from "../../src/errors.ts";
import type { Limits } from "../../src/limits.ts";
import { ProtocolError } from "../../src/protocol/frames.ts";
import { LOG_LEVELS } from "../../src/protocol/messages.ts";
import { GUEST_CODES, LOG_LINE_BYTES } from "../../src/protocol/payloads.ts";
import { CUT_MARK, cut } from "../../src/values/text.ts";
import type { CallHandler } from "./call.ts";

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

/** Passes a log line on while there is room for it. The line that passes the limit is cut, and is the last. */
export function relayLog(
  account: { logBytes: number },
  limits: Limits,
  to: Pick<CallHandler, "log">,
  levelIndex: number,
  text: string,
): void {
  const level = LOG_LEVELS[levelIndex];
  const room = limits.logBytes - account.logBytes;
  if (!level) throw new ProtocolError("a log line of no known level");
  if (room < 0) return;
  account.logBytes += Buffer.byteLength(text) + LOG_LINE_BYTES;
  if (account.logBytes <= limits.logBytes) to.log(level, text);
  else to.log(level, cut(text + CUT_MARK, Math.max(room, LOG_LINE_BYTES)));
}
