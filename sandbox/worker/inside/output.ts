import { Writable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { inspect } from "node:util";
import type { LogLevel } from "../../../src/protocol/shims.ts";

/** Turns all that Node would print into log lines. Each is passed on at once, since the call may never yield again. */
export function captureOutput(log: (level: LogLevel, text: string) => void): void {
  let consoleLevel: LogLevel | undefined;

  for (const [name, level] of [
    ["stdout", "info"],
    ["stderr", "error"],
  ] as const) {
    const decoder = new StringDecoder();
    const stream = new Writable({
      write(chunk: Buffer, _encoding, done) {
        const text = decoder.write(chunk);
        if (text) log(consoleLevel ?? level, text.endsWith("\n") ? text.slice(0, -1) : text);
        done();
      },
    });
    Object.defineProperty(process, name, { value: stream, configurable: true, enumerable: true });
  }

  // Node's own console writes to those streams, which cannot tell these levels from `log` and `error`.
  for (const level of ["debug", "warn"] as const) {
    const print = console[level];
    console[level] = (...args) => {
      consoleLevel = level;
      try {
        print(...args);
      } finally {
        consoleLevel = undefined;
      }
    };
  }

  const uncaught = (thrown: unknown) => log("error", `Uncaught ${describe(thrown)}`);
  process.on("uncaughtException", uncaught).on("unhandledRejection", uncaught);
  process.removeAllListeners("warning").on("warning", ({ name, message }) => {
    // That one is about how the bundle is compiled, which is not the plugin's doing.
    if (!message.includes("USE_MAIN_CONTEXT_DEFAULT_LOADER")) log("warn", `${name}: ${message}`);
  });
}

function describe(thrown: unknown): string {
  try {
    return inspect(thrown);
  } catch {
    return "a value that cannot be described";
  }
}
