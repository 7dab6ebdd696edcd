// All that leaves an evaluation is made in this file.
import type { ErrorInfo } from "../../src/errors.ts";
import type { Capability } from "../../src/formats/manifest.ts";
import type { Evaluation } from "../store/index.ts";
import type { Private } from "./sealed.ts";

export interface Disclosed {
  metrics: Record<string, number>;
  diagnostics: Record<string, number>;
  error: ErrorInfo | undefined;
}

/** The best that a share or a percentage can be. */
const PERFECT = [1, 100];
/** The powers of ten that a finite number other than 0 can have. */
const EXPONENTS = 633;

/** Declared numbers, rounded and in the manifest's order, or a declared code with the manifest's text. */
export function disclose(capability: Capability, evaluation: Evaluation, said: Private): Disclosed {
  const { metrics, observations, rowCounts, error } = said;
  if (error) return { metrics: {}, diagnostics: {}, error: discloseFailure(capability, error) };
  const pick = (names: string[], from: Record<string, unknown>) =>
    Object.fromEntries(
      names.flatMap((name) => {
        const value = from[name];
        const canBePerfect = from === metrics && !evaluation.lowerIsBetter.includes(name);
        const rounded = typeof value === "number" && round(value, evaluation.significantDigits, canBePerfect);
        return Number.isFinite(rounded) ? [[name, rounded as number]] : [];
      }),
    );
  // They come from the ids alone, so they are exact.
  const counts = rowCounts && { rows: rowCounts[0], rows_held_back: rowCounts[1] };
  const diagnostics = { ...pick(capability.diagnostics, observations), ...counts };
  return { metrics: pick(capability.metrics, metrics), diagnostics, error };
}

/** Whether some metric is the best that it can be: 0 for an error, or else 1 or 100. */
export function isPerfect({ lowerIsBetter }: Evaluation, metrics: Record<string, number>): boolean {
  return Object.entries(metrics).some(([name, value]) =>
    lowerIsBetter.includes(name) ? value === 0 : PERFECT.includes(value),
  );
}

/** One wrong row in 25,000 is 0.9999, and not 1. */
function round(value: number, digits: number, canBePerfect: boolean): number {
  const rounded = Number(value.toPrecision(digits));
  if (!canBePerfect || value >= rounded || !PERFECT.includes(rounded)) return rounded;
  return Number((rounded * (1 - 10 ** -digits)).toPrecision(digits));
}

function discloseFailure({ failureCodes }: Capability, { pluginCode }: ErrorInfo): ErrorInfo {
  const message = pluginCode !== undefined && Object.hasOwn(failureCodes, pluginCode) && failureCodes[pluginCode];
  if (message) return { code: "EVALUATION_FAILED", message, pluginCode };
  return { code: "EVALUATION_FAILED", message: "The evaluation failed. Only the operator can see why." };
}

/** The most that one user's attempts can tell: the logarithm of how many different answers they could get. */
export function mostBits({ metrics, diagnostics, failureCodes }: Capability, evaluation: Evaluation): number {
  // A number has a sign, its digits and an exponent, or is 0, or is left out.
  const values = Math.min(2 * 9 * 10 ** (evaluation.significantDigits - 1) * EXPONENTS + 2, 2 ** 64);
  const scoreBits = (metrics.length + diagnostics.length) * Math.log2(values);
  const failures = Object.keys(failureCodes).length + 1;
  return Math.ceil(evaluation.maxCalls * (scoreBits + Math.log2(1 + failures / 2 ** scoreBits)));
}
