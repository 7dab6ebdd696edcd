import { readlinkSync } from "node:fs";
import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { optionsOf, readOption, wholeNumber } from "../../src/formats/options.ts";
import { quote } from "../../src/formats/wording.ts";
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
  /** An IANA name, such as `Europe/Oslo`. Default: the kernel's own. An evaluator's is always UTC. */
  timeZone?: string;
  /** The plugin gets this as `config`. */
  custom?: Record<string, unknown>;
}

export interface Settings extends Required<Omit<PluginConfig, "timeZone">> {
  /** Only if the operator named one. See `timeZoneOf`. */
  timeZone?: string;
  /** The `python` of its entry in `plugins`. */
  python?: string;
  custom: JsonObject;
}

const CONFIG = optionsOf({
  timeoutMs: wholeNumber(1),
  memoryMb: wholeNumber(8),
  priority: wholeNumber(0),
  retries: wholeNumber(0),
  timeZone: z.string().optional(),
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
    ...(config.timeZone !== undefined && { timeZone: readTimeZone(config.timeZone) }),
    custom: JSON.parse(JSON.stringify(custom)),
  };
}

export function timeZoneOf({ type }: Manifest, { timeZone }: Settings): string {
  return type === "evaluator" ? "UTC" : (timeZone ?? linkedZone() ?? ianaName(undefined) ?? "UTC");
}

/** Where Intl would find the machine's zone. Its first use takes a quarter of the time of Node's own start. */
function linkedZone(): string | undefined {
  try {
    if (process.env.TZ !== undefined) return undefined;
    return /\/zoneinfo\/([A-Z]\w+\/[\w/+-]+)$/.exec(readlinkSync("/etc/localtime"))?.[1]?.replace("Etc/UTC", "UTC");
  } catch {
    return undefined;
  }
}

function readTimeZone(given: string): string {
  const name = ianaName(given);
  if (name) return name;
  throw new GloveboxError(
    "INVALID_INPUT",
    `config.timeZone must be an IANA name such as "Europe/Oslo", not ${quote(given)}.`,
  );
}

/** As `TZ` must spell it. With no argument, this process's own zone. An offset such as +05:30 has no name. */
function ianaName(timeZone: string | undefined): string | undefined {
  try {
    const name = new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
    return /^(?!Etc\/Unknown)[A-Z]/.test(name) ? name : undefined;
  } catch {
    return undefined;
  }
}
