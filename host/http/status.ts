// The status that a refusal gets.
import type { OutgoingHttpHeaders } from "node:http";
import type { ErrorCode, ErrorInfo } from "../../src/errors.ts";
import { OVERLOADED } from "../../src/limits.ts";

/** Any other is 400. */
const STATUS: Partial<Record<ErrorCode, number>> = {
  PERMISSION_DENIED: 403,
  NOT_TRUSTED: 403,
  NOT_FOUND: 404,
  ARTIFACT_NOT_FOUND: 404,
  CONFLICT: 409,
  LIMIT_EXCEEDED: 413,
  BUDGET_EXCEEDED: 429,
  ARTIFACT_CORRUPT: 500,
  STORE_FAILED: 500,
  INTERNAL: 500,
  UNAVAILABLE: 503,
  ENGINE_MISSING: 503,
  JAIL_MISSING: 503,
};

export const TRY_AGAIN: [number, OutgoingHttpHeaders] = [429, { "retry-after": "1" }];

/** For a request that was refused. Waiting helps only where the kernel was too busy. */
export function statusOf({ code, message }: ErrorInfo): [number, OutgoingHttpHeaders?] {
  const isQueueFull = code === "LIMIT_EXCEEDED" && /\(limits\.queuedCalls(PerUser)?\)/.test(message);
  const isOverload = isQueueFull || message.endsWith(OVERLOADED);
  return isOverload ? TRY_AGAIN : [STATUS[code] ?? 400];
}
