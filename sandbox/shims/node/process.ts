// It describes the isolate, and tells nothing of the machine.
import type { LogLevel } from "../../../src/protocol/shims.ts";
import { refusing } from "../shared/refusal.ts";
import { nextTick } from "../web/timers.ts";

const nanoseconds = () => BigInt(Math.round((host.native("clock.now") as number) * 1e6));

function hrtime([seconds, nanos] = [0, 0]): number[] {
  const elapsed = nanoseconds() - BigInt(seconds) * 1_000_000_000n - BigInt(nanos);
  return [Number(elapsed / 1_000_000_000n), Number(elapsed % 1_000_000_000n)];
}

/** No signal or exit ever comes, but packages listen for them, and some emit events of their own. */
function emitter(): Record<string, unknown> {
  let events: Record<string, (...args: unknown[]) => unknown> | undefined;
  const methods =
    "on once off emit addListener prependListener prependOnceListener removeListener removeAllListeners " +
    "listeners rawListeners listenerCount eventNames setMaxListeners getMaxListeners";
  const method = (name: string) =>
    function (this: unknown, ...args: unknown[]) {
      events ??= new (require<new () => NonNullable<typeof events>>("./events.ts"))();
      const result = events[name]?.(...args);
      return result === events ? this : result;
    };
  return Object.fromEntries(methods.split(" ").map((name) => [name, method(name)]));
}

function output(fd: number, level: LogLevel) {
  function write(chunk: string | Uint8Array, ...rest: unknown[]): boolean {
    host.log(level, (typeof chunk === "string" ? chunk : new TextDecoder().decode(chunk)).replace(/\n$/, ""));
    const done = rest.at(-1);
    if (typeof done === "function") nextTick(() => done());
    return true;
  }
  return { ...emitter(), fd, isTTY: false, writable: true, write };
}

const versions = host.native("builtin.versions") as { node: string };

export default {
  ...emitter(),
  [Symbol.toStringTag]: "process",
  title: "glovebox",
  env: {},
  argv: ["glovebox", "plugin"],
  argv0: "glovebox",
  execPath: "/glovebox",
  execArgv: [],
  pid: 1,
  platform: "linux",
  arch: "x64",
  version: `v${versions.node}`,
  versions,
  release: { name: "node" },
  features: {},
  stdout: output(1, "info"),
  stderr: output(2, "error"),
  nextTick,
  hrtime: Object.assign(hrtime, { bigint: nanoseconds }),
  uptime: () => Number(nanoseconds()) / 1e9,
  // The process's own figures would tell of other scopes.
  memoryUsage: Object.assign(() => ({ rss: 0, heapTotal: 0, heapUsed: 0, external: 0, arrayBuffers: 0 }), {
    rss: () => 0,
  }),
  cwd: () => "/",
  umask: () => 0o022,
  emitWarning: (warning: string | Error) =>
    host.log("warn", typeof warning === "string" ? `Warning: ${warning}` : `${warning}`),
  getBuiltinModule(id: string) {
    const name = id.replace(/^node:/, "");
    if (!host.native("builtin.exists", name)) return undefined;
    return require<typeof import("../shared/builtins.ts")>("../shared/builtins.ts").builtin(name);
  },
  ...Object.fromEntries(
    ["exit", "abort", "kill", "chdir", "binding", "cpuUsage"].map((name) => [name, refusing(`process.${name}`)]),
  ),
};
