import type { ErrorInfo } from "../../src/errors.ts";
import type { Limits } from "../../src/limits.ts";
import { findJsonFault } from "../../src/values/json.ts";
import type { Route } from "../registry/route.ts";
import { artifactInputFaults } from "../services/artifact-inputs.ts";

/** An artifact argument once it has been looked up: its kind, or why it cannot be used. */
export type Lookup = { kind: string | null } | { error: ErrorInfo };

/**
 * A call stops at the first step that fails. A model should learn of all its faults at once, in inputs and artifacts
 * alike, so that one more try is enough.
 */
export function everyFault(
  route: Route,
  inputs: Record<string, unknown>,
  artifacts: Map<string, Lookup>,
  limits: Limits,
): ErrorInfo | undefined {
  const checked = findJsonFault(inputs, limits.valueDepth) ? undefined : route.checkInputs(inputs);
  const kinds = new Map([...artifacts].map(([name, found]) => [name, "kind" in found ? found.kind : null]));
  const faults = [
    ...(checked && "faults" in checked ? checked.faults : []),
    ...artifactInputFaults(route.capability, kinds),
  ];
  const errors = [...artifacts].flatMap(([name, found]) => ("error" in found ? [{ name, ...found.error }] : []));
  const code = faults.length > 0 ? "INVALID_INPUT" : errors[0]?.code;
  return code && { code, message: [...faults, ...errors.map(({ name, message }) => `${name}: ${message}`)].join("\n") };
}
