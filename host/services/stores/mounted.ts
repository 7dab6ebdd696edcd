// A workspace that a plugin's own process has mounted. The kernel sees none of its writes, so it measures the folder.
import { setMaxListeners } from "node:events";
import { type ErrorInfo, errorInfo } from "../../../src/errors.ts";
import { grantsIn } from "../../authority/grants.ts";
import { pidsOf, type Walled } from "../../jail/index.ts";
import { inodeOf } from "../../store/files.ts";
import type { CallContext } from "../context.ts";
import type { Quota } from "./quota.ts";
import { Workspace } from "./workspace.ts";

/** A full workspace is mounted read-only, so that the plugin can still start, and make room through the kernel. */
const FULL = new WeakSet<Quota>();

/** A process that seems to use no CPU is still measured at every so many polls. */
const RESTING_POLLS = 20;

/** A process outlasts a job, so even in a job's call it has the scope's workspace. */
class ScopeWorkspace extends Workspace {
  constructor(call: CallContext) {
    super(call, null);
  }
}

export function mayMountWorkspace({ plugin, scope, unprivileged }: CallContext): boolean {
  if (unprivileged) return false;
  const { manifest, authority } = plugin;
  return manifest.permissions.includes("file_write") && grantsIn(authority.grants, scope, "file_write").length > 0;
}

/** Throws if the call has left too much in it. */
export async function measureAfterCall(call: CallContext): Promise<void> {
  const workspace = call.state(ScopeWorkspace);
  const wasFull = FULL.has(workspace.quota);
  await workspace.root();
  const excess = await measure(workspace.quota);
  if (excess && !wasFull) throw excess;
}

async function measure(quota: Quota): Promise<unknown> {
  const excess = await quota.check().catch((error: unknown) => error);
  if (excess) FULL.add(quota);
  else FULL.delete(quota);
  return excess;
}

export class MountedWorkspace {
  readonly path: string;
  readonly isWritable: boolean;
  /** Why its process was killed. */
  excess: ErrorInfo | undefined;
  readonly #call: CallContext;
  readonly #quota: Quota;
  readonly #inode: number | undefined;

  static async open(call: CallContext): Promise<MountedWorkspace> {
    const workspace = call.state(ScopeWorkspace);
    const path = await workspace.root();
    await measure(workspace.quota);
    return new MountedWorkspace(call, path, workspace.quota);
  }

  private constructor(call: CallContext, path: string, quota: Quota) {
    this.path = path;
    this.isWritable = !FULL.has(quota);
    this.#call = call;
    this.#quota = quota;
    this.#inode = inodeOf(path);
  }

  /** Why a process that has it mounted must end. */
  staleness(isIdle: boolean): string | undefined {
    if (inodeOf(this.path) !== this.#inode) return "its workspace was erased";
    if (this.isWritable) return FULL.has(this.#quota) ? "its workspace is full" : undefined;
    return isIdle && !FULL.has(this.#quota) ? "its workspace has room again" : undefined;
  }

  /** Measures it for as long as the process lives, since a thread can write between calls. */
  mountIn(launch: () => Walled): Walled {
    const { environment, scope } = this.#call;
    // So that `forget` ends the process before it erases the folder.
    const activity = environment.store.activeUsers.begin(scope.userId);
    let process: Walled;
    try {
      process = launch();
    } catch (error) {
      activity.end();
      throw error;
    }
    const held = new ScopeWorkspace(this.#call);
    // The call that opened it may have ended by now. A failure comes again in the first measure.
    held.quota.expose().catch(() => {});
    const gone = new AbortController();
    if (activity.signal) setMaxListeners(0, activity.signal);
    activity.signal?.addEventListener("abort", () => process.kill(), { signal: gone.signal });
    void process.exited.then(() => {
      gone.abort();
      return held
        .afterEnd()
        .finally(activity.end)
        .catch(() => {});
    });
    if (this.isWritable) this.#watch(process, held, gone);
    return process;
  }

  #watch(process: Walled, held: Workspace, gone: AbortController): void {
    let [polls, cpuMs]: [number, number | undefined] = [0, undefined];
    const writers = () => {
      const root = process.root();
      if (!root || (cpuMs === process.cpuMs() && ++polls % RESTING_POLLS !== 0)) return undefined;
      cpuMs = process.cpuMs();
      return pidsOf(root);
    };
    held.watch(writers, gone.signal).catch((error) => {
      if (gone.signal.aborted) return;
      this.excess = errorInfo(error);
      process.kill();
    });
  }
}
