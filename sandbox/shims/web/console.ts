import type { LogLevel } from "../../../src/protocol/shims.ts";

const inspector = () => require<typeof import("../shared/inspect.ts")>("../shared/inspect.ts");

const printsAsItself = (value: unknown) =>
  typeof value === "string" || typeof value === "boolean" || (typeof value === "number" && !Object.is(value, -0));

function format(args: unknown[]): string {
  const hasPlaceholders = args.length > 1 && typeof args[0] === "string" && args[0].includes("%");
  return !hasPlaceholders && args.every(printsAsItself) ? args.join(" ") : inspector().format(...args);
}

const counts = new Map<string, number>();
const starts = new Map<string, number>();
let indent = "";

function write(level: LogLevel, args: unknown[]): void {
  const text = format(args);
  host.log(level, indent ? indent + text.replaceAll("\n", `\n${indent}`) : text);
}

function group(...label: unknown[]): void {
  if (label.length > 0) write("info", label);
  indent += "  ";
}

function timeLog(label = "default", ...args: unknown[]): void {
  const start = starts.get(label);
  if (start === undefined) write("warn", [`No such label '${label}' for console.timeEnd()`]);
  else write("info", ["%s: %sms", label, Number((performance.now() - start).toFixed(3)), ...args]);
}

export function reportError(error: unknown): void {
  write("error", ["Uncaught", error]);
}

export const console = {
  log: (...args: unknown[]) => write("info", args),
  info: (...args: unknown[]) => write("info", args),
  debug: (...args: unknown[]) => write("debug", args),
  warn: (...args: unknown[]) => write("warn", args),
  error: (...args: unknown[]) => write("error", args),
  dir: (value: unknown, options?: object) =>
    write("info", [inspector().inspect(value, { customInspect: false, ...options })]),
  dirxml: (...args: unknown[]) => write("info", args),
  table(data: unknown, columns?: string[]) {
    const { table } = require<typeof import("../shared/table.ts")>("../shared/table.ts");
    write("info", [typeof data === "object" && data !== null ? table(data, columns) : data]);
  },
  trace(...args: unknown[]) {
    const trace = { name: "Trace", message: format(args), stack: "" };
    Error.captureStackTrace(trace, console.trace);
    write("error", [trace.stack]);
  },
  assert(condition: unknown, ...args: unknown[]) {
    if (condition) return;
    write(
      "warn",
      typeof args[0] === "string" ? [`Assertion failed: ${args[0]}`, ...args.slice(1)] : ["Assertion failed", ...args],
    );
  },
  count(label = "default") {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    write("info", [`${label}: ${counts.get(label)}`]);
  },
  countReset: (label = "default") => void counts.delete(label),
  group,
  groupCollapsed: group,
  groupEnd() {
    indent = indent.slice(2);
  },
  time: (label = "default") => void starts.set(label, performance.now()),
  timeLog,
  timeEnd(label = "default") {
    timeLog(label);
    starts.delete(label);
  },
  // As in Node, these do nothing with no terminal and no debugger.
  clear() {},
  profile() {},
  profileEnd() {},
  timeStamp() {},
};
