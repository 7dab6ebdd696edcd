import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { optionsOf, readOption, wholeNumber } from "../../src/formats/options.ts";
import type { Limits } from "../../src/limits.ts";
import { PluginPriority } from "../../src/metadata/enums.ts";
import { describeFault, findJsonFault, isObject, type JsonObject } from "../../src/values/json.ts";
import { runtimeOf } from "../runtimes/index.ts";

/** The operator's settings for one plugin. */
export interface PluginConfig {
  timeoutMs?: number;
  memoryMb?: number;
  /** When processes are scarce, a higher one is served first. See `PluginPriority`. */
  priority?: number;
  /** More tries after a crash or a timeout. Never for evaluations or `action` plugins. */
  retries?: number;
  /** The plugin gets this as `config`. */
  custom?: Record<string, unknown>;
}

export interface Settings extends Required<PluginConfig> {
  custom: JsonObject;
}

const CONFIG = optionsOf({
  timeoutMs: wholeNumber(1),
  memoryMb: wholeNumber(8),
  priority: wholeNumber(0),
  retries: wholeNumber(0),
  custom: z.custom(isObject, "must be an object.").optional(),
});

/** The operator's word comes first, then what the manifest asks for, under the ceilings. */
export function settingsFor(manifest: Manifest, config: PluginConfig, limits: Limits): Settings {
  readOption(CONFIG, config, "config");
  const { custom = {} } = config;
  const fault = findJsonFault(custom, limits.valueDepth);
  if (fault) throw new GloveboxError("INVALID_INPUT", `${describeFault("config.custom", fault)}.`);

  const usualMb = limits[runtimeOf(manifest).defaultMemory];
  return {
    timeoutMs: config.timeoutMs ?? Math.min(manifest.limits.timeoutMs ?? limits.timeoutMs, limits.maxTimeoutMs),
    memoryMb: config.memoryMb ?? Math.min(manifest.limits.memoryMb ?? usualMb, limits.maxMemoryMb),
    priority: config.priority ?? PluginPriority.NORMAL,
    retries: manifest.type === "action" ? 0 : (config.retries ?? 0),
    custom: JSON.parse(JSON.stringify(custom)),
  };
}
