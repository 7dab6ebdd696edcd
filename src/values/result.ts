import type { ErrorInfo } from "../errors.ts";
import type { LogLevel } from "../protocol/shims.ts";
import type { ArtifactRecord } from "./artifact.ts";
import type { JsonObject } from "./json.ts";

/** One `console` call of a plugin. `message` is the plugin's text: escape it before showing it. */
export interface LogLine {
  plugin: string;
  /** The same for all lines of one call. `null` for what `stop()` logs. */
  call: string | null;
  level: LogLevel;
  message: string;
}

/** How a call ended. */
export interface CallResult {
  success: boolean;
  metrics: Record<string, number>;
  observations: JsonObject;
  artifacts: ArtifactRecord[];
  resourceUsage: Record<string, number>;
  logs: LogLine[];
  durationMs: number;
  error?: ErrorInfo;
}

export function failedResult(error: ErrorInfo, logs: LogLine[] = []): CallResult {
  return {
    success: false,
    metrics: {},
    observations: {},
    artifacts: [],
    resourceUsage: {},
    logs,
    durationMs: 0,
    error,
  };
}
