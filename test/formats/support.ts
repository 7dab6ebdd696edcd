import { stringify } from "yaml";
import { GloveboxError } from "../../src/errors.ts";
import { parseManifest } from "../../src/formats/manifest.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";

export const read = (text: string) => parseManifest(text, "plugin.yaml", DEFAULT_LIMITS);

/** A sound manifest with one capability, with fields laid over the plugin and over the capability. */
export function manifestWith(plugin = {}, capability = {}) {
  const base = { id: "acme.stats", version: "1.0.0", sdk_version: 1, author: "Acme", description: "Statistics." };
  const capabilities = [{ id: "stats.describe", description: "Describes a column.", ...capability }];
  return read(stringify({ ...base, entrypoint: "index.ts", capabilities, ...plugin }));
}

export const EVALUATOR = { type: "evaluator", access_role: "trusted_evaluator", trusted_metrics: true };

/** The message of the error that `action` must throw. */
export function refusal(code: string, action: () => unknown) {
  try {
    action();
  } catch (error) {
    if (error instanceof GloveboxError && error.code === code) return error.message;
    throw error;
  }
  throw new Error(`Expected ${code}, but nothing was refused.`);
}
