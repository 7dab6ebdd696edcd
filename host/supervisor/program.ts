import type { LogLevel } from "../../src/protocol/shims.ts";
import type { JsonObject } from "../../src/values/json.ts";

export type RuntimeName = "isolate" | "worker";

/** What the supervisor needs to know to run a plugin. */
export interface Program {
  id: string;
  runtime: RuntimeName;
  code: string;
  config: JsonObject;
  memoryMb: number;
  /** When processes are scarce, a higher one is served first. */
  priority: number;
  /** Lines logged outside any call, by `stop()`, and the last words of a process that died. */
  log(level: LogLevel, text: string): void;
}
