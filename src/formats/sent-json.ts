// The checks on JSON text that a plugin has sent, in the order in which they are made.
import { GloveboxError } from "../errors.ts";
import { type Limits, limitExceeded } from "../limits.ts";
import { describeFault, findJsonFault } from "../values/json.ts";

const SUBJECTS = {
  result: { is: "The result is", code: "INVALID_RESULT", fix: "return large data as an artifact" },
  arguments: { is: "The request is", code: "INVALID_INPUT", fix: "send it in smaller pieces" },
} as const;

export interface Sent {
  subject: keyof typeof SUBJECTS;
  limits: Limits;
}

export function requireBytes(bytes: number, { subject, limits }: Sent): void {
  if (bytes > limits.valueBytes) throw limitExceeded(`${SUBJECTS[subject].is} too large`, limits, "valueBytes");
}

export function requireParts(parts: number, { subject, limits }: Sent): void {
  const { is, fix } = SUBJECTS[subject];
  if (parts > limits.valueParts) throw limitExceeded(`${is} made of too many parts, so ${fix}`, limits, "valueParts");
}

export function notJson({ subject }: Sent): GloveboxError {
  return new GloveboxError(SUBJECTS[subject].code, `${SUBJECTS[subject].is} not JSON.`);
}

export function checkSent(value: unknown, { subject, limits }: Sent): unknown {
  const { is, code } = SUBJECTS[subject];
  const fault = findJsonFault(value, limits.valueDepth);
  if (fault?.kind === "deep") throw limitExceeded(`${is} nested too deeply`, limits, "valueDepth");
  if (fault) throw new GloveboxError(code, `${describeFault(subject, fault)}.`);
  return value;
}
