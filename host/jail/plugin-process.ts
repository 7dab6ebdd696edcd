import { realpathSync } from "node:fs";
import type { Socket } from "node:net";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import { SANDBOX_DIR } from "../store/layout.ts";
import type { Jail, JailSpec } from "./bubblewrap.ts";
import { identityFiles } from "./bubblewrap.ts";
import { clearCache } from "./cache.ts";
import { type Engine, engineSpec, INSIDE } from "./engine.ts";
import type { Walls } from "./find.ts";
import { Child, drained } from "./launcher.ts";
import type { OnListener } from "./listener.ts";
import { MAX_TASKS, type Watch } from "./watch.ts";

export interface LaunchOptions {
  /** The program's first argument. */
  runtime: string;
  jailed: boolean;
  /** What the runtime needs of Node, such as `--allow-worker`. */
  nodeFlags?: string[];
  /** Its code has Node's API, which looks up the user and `localhost` in /etc. */
  needsEtc?: boolean;
  /** Gives it a route to the network. */
  onListener?: OnListener;
  /** Another program to run inside the same walls, for tests and the doctor. */
  script?: string;
}

export interface Exit {
  /** The watch killed it for its memory, or V8 gave up for want of heap. */
  outOfMemory: boolean;
  /** It was killed to keep all processes within their total. */
  evicted: boolean;
  /** How it ended, then the last that it printed. That text is the plugin's: escape it before showing it. */
  detail: string;
}

/** What the supervisor needs of a plugin process, whether it was launched or forked. */
export type Walled = Watch &
  Pick<Confined, "input" | "output" | "journalFd" | "exited" | "root" | "startWatch" | "kill" | "release">;

/** bubblewrap sets PWD whatever it is told, so Node runs this before its program. */
const PRELOAD = { to: "/engine/preload.cjs", content: Buffer.from("delete process.env.PWD;") };

export const TAIL_CHARS = 2_000;
/** Past this in a minute, output is no longer read: draining a flood would cost the kernel's thread. */
const PRINTED = { chars: 1 << 24, withinMs: 60_000 };
/** What Node and isolated-vm print when they abort for lack of heap. */
const HEAP_ABORT =
  /Allocation failed - (JavaScript heap|process) out of memory|is_heap_oom = 1|Fatal \w+ out of memory/;
export const DRAIN_MS = 100;

const KILLED_FOR = {
  none: "",
  memory: ", past its memory limit",
  tasks: `, for having more than ${MAX_TASKS} threads and processes`,
  total: ", to keep all processes within limits.totalMemoryMb",
  unreadable: ", since its memory could not be watched",
};

/** A process that has had no plugin, and waits for the `launch` that would have started it. */
let ahead: { order: string; confined: Confined } | undefined;

/** Lets a process start while its kernel is still loading. If none takes it, it ends with this process. */
export function launchAhead(walls: Walls, options: Omit<LaunchOptions, "onListener">): void {
  ahead ??= { order: JSON.stringify([walls, options]), confined: start(walls, options) };
}

/** Starts a plugin process. Throws `JAIL_MISSING` if it is to be jailed and there is no jail. */
export function launch(walls: Walls, options: LaunchOptions): Confined {
  if (!ahead || options.onListener || ahead.order !== JSON.stringify([walls, options])) return start(walls, options);
  const { confined } = ahead;
  ahead = undefined;
  return confined;
}

function start({ engine, jail, jailProblem }: Walls, options: LaunchOptions): Confined {
  if (!options.jailed) return new Confined(undefined, pluginSpec(engine, options));
  if (!jail) throw new GloveboxError("JAIL_MISSING", `There is no jail to run the plugin in. ${jailProblem}`);
  return new Confined(jail, pluginSpec(engine, options));
}

function pluginSpec(engine: Engine, options: LaunchOptions): JailSpec {
  const { runtime, jailed, script, needsEtc, onListener, nodeFlags = [] } = options;
  const { node, isolatedVm, addonLoader } = jailed ? INSIDE : engine;
  const sandbox = jailed ? "/glovebox" : SANDBOX_DIR;
  const spec = engineSpec(engine, [{ from: SANDBOX_DIR, to: sandbox }]);
  let program = join(sandbox, "process.cjs");
  if (script) {
    program = jailed ? join("/script", basename(script)) : realpathSync(script);
    spec.mounts.push({ from: script, to: program });
  }
  spec.mounts.push(PRELOAD, ...(needsEtc ? identityFiles("/") : []));
  // isolated-vm's loader asks whether /etc/alpine-release exists.
  const readable = [sandbox, isolatedVm, addonLoader, "/etc/alpine-release", program];
  // These tell it which ports its own servers have.
  if (onListener) readable.push("/proc/net/tcp", "/proc/net/tcp6");
  const command = [
    node,
    ...(jailed ? [`--allow-fs-read=${PRELOAD.to}`, "--require", PRELOAD.to] : []),
    ...["--no-node-snapshot", "--disable-sigusr1", "--disable-warning=SecurityWarning"],
    ...["--permission", "--allow-addons", ...readable.map((path) => `--allow-fs-read=${path}`)],
    ...(onListener && Number.parseInt(engine.version, 10) >= 25 ? ["--allow-net"] : []),
    ...[...nodeFlags, program, runtime, isolatedVm],
  ];
  // Node's permission model lets a thread read all that is below the working folder.
  return {
    ...spec,
    command,
    cwd: jailed ? "/" : SANDBOX_DIR,
    network: { ...spec.network, route: onListener && { onListener } },
  };
}

/** A plugin process behind its walls. It starts unref'd. */
export class Confined extends Child {
  /** The kernel writes, the process reads. */
  readonly input: Socket;
  /** It blocks on the process's side. */
  readonly output: Socket;
  /** Its descriptor 5: an unlinked file. Both sides share one offset, so give a position. */
  readonly journalFd = this.files[0] ?? -1;
  /** Never rejects. By then `output` has given all its data, if it is being read. */
  readonly exited: Promise<Exit>;

  /** One that speaks `onStdio` has no other descriptors, and so no journal. `exited` waits for `afterExit`. */
  constructor(jail: Jail | undefined, spec: JailSpec, { onStdio = false, afterExit = async () => {} } = {}) {
    // Standard input is not /dev/null: under root, a descriptor is enough to change that file's mode.
    super(jail, spec, onStdio ? ["pipe", "pipe", "pipe"] : ["pipe", "pipe", "pipe", "pipe", "pipe", "file"]);
    this.input = this.socket(onStdio ? 0 : 3);
    this.output = this.socket(onStdio ? 1 : 4);
    if (!onStdio) this.socket(0).destroy();
    this.exited = this.#explainExit(jail !== undefined).finally(afterExit);
    this.unref();
  }

  /** Node's own pid, as the kernel sees it. */
  get pid(): Promise<number | undefined> {
    return this.running && !this.root() ? sleep(2).then(() => this.pid) : Promise.resolve(this.root()?.pid);
  }

  async #explainExit(jailed: boolean): Promise<Exit> {
    const printed = [this.socket(1), this.socket(2)].filter((socket) => socket !== this.output);
    let [tail, total, since, heapAbort] = ["", 0, performance.now(), false];
    for (const socket of printed) {
      socket.setEncoding("utf8").on("data", (chunk: string) => {
        heapAbort ||= HEAP_ABORT.test(tail + chunk);
        tail = (tail + chunk).slice(-TAIL_CHARS);
        // A server may log for days, and would crash on a closed pipe.
        if (performance.now() - since > PRINTED.withinMs) [total, since] = [0, performance.now()];
        total += chunk.length;
        if (total > PRINTED.chars) socket.destroy();
      });
    }
    const how = await this.ended.then(
      // bubblewrap reports a signal as 128 and its number.
      (status) => describeStatus(jailed && status === 137 ? "SIGKILL" : status),
      (error) => `could not start: ${messageOf(error)}`,
    );
    await drained([...printed, this.output], DRAIN_MS);
    // The jail no longer works as it did when it was tried.
    if (tail.startsWith("bwrap: ") && !this.killed) clearCache();
    const exit = exitOf(this, how, tail);
    return { ...exit, outOfMemory: exit.outOfMemory || (heapAbort && !this.killed && how !== "exit code 0") };
  }
}

export function exitOf(watch: Watch, how: string, printed: string): Exit {
  const verdict = watch.verdict();
  const detail = `${how}${KILLED_FOR[verdict]}\n${printed}`.trim();
  return { outOfMemory: verdict === "memory", evicted: verdict === "total", detail };
}

function describeStatus(status: number | NodeJS.Signals): string {
  return typeof status === "number" ? `exit code ${status}` : `signal ${status}`;
}
