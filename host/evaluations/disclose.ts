// All that leaves an evaluation is made in this file.
import type { ErrorInfo } from "../../src/errors.ts";
import type { Capability } from "../../src/formats/manifest.ts";
import type { CheckedResult } from "../../src/formats/result.ts";

export interface Disclosed {
  metrics: Record<string, number>;
  diagnostics: Record<string, number>;
  error: ErrorInfo | undefined;
}

/** Declared numbers, rounded and in the manifest's order, or a declared code with the manifest's text. */
export function disclose(
  capability: Capability,
  { metrics, observations, error }: Pick<CheckedResult, "metrics" | "observations" | "error">,
  significantDigits: number,
): Disclosed {
  if (error) return { metrics: {}, diagnostics: {}, error: discloseFailure(capability, error) };
  const pick = (names: string[], from: Record<string, unknown>) =>
    Object.fromEntries(
      names.flatMap((name) => {
        const value = from[name];
        const rounded = typeof value === "number" ? Number(value.toPrecision(significantDigits)) : Number.NaN;
        return Number.isFinite(rounded) ? [[name, rounded]] : [];
      }),
    );
  return { metrics: pick(capability.metrics, metrics), diagnostics: pick(capability.diagnostics, observations), error };
}

function discloseFailure({ failureCodes }: Capability, { pluginCode }: ErrorInfo): ErrorInfo {
  const message = pluginCode !== undefined && Object.hasOwn(failureCodes, pluginCode) && failureCodes[pluginCode];
  if (message) return { code: "EVALUATION_FAILED", message, pluginCode };
  return { code: "EVALUATION_FAILED", message: "The evaluation failed. Only the operator can see why." };
}
