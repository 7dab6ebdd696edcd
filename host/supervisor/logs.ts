import type { Limits } from "../../src/limits.ts";
import { ProtocolError } from "../../src/protocol/frames.ts";
import { LOG_LEVELS } from "../../src/protocol/messages.ts";
import { LOG_LINE_BYTES } from "../../src/protocol/payloads.ts";
import { CUT_MARK, cut } from "../../src/values/text.ts";
import type { CallHandler } from "./call.ts";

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
