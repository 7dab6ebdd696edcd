import { randomUUID } from "node:crypto";
import { type FileHandle, mkdir, open, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { GloveboxError } from "../../../src/errors.ts";
import { quote } from "../../../src/formats/wording.ts";
import { limitExceeded, MiB } from "../../../src/limits.ts";
import type { Jail } from "../../walls/index.ts";
import { programFilter } from "../../walls/seccomp.ts";
import { MAX_TASKS } from "../../walls/watch.ts";
import type { CallContext } from "../context.ts";
import { inWorkspace } from "../files/locate.ts";
import { tidy } from "../files/place.ts";
import { Draft } from "../files/write.ts";
import { closedPlaces } from "../stores/closed.ts";
import { erase } from "../stores/places.ts";
import type { Shares } from "../stores/shares.ts";
import { Tethered } from "../stores/tethered.ts";
import { JobPlace, Workspace } from "../stores/workspace.ts";
import { type Invocation, jailedCommand, unjailedCommand } from "./command.ts";
import { Output } from "./output.ts";
import { unlinkedBytes } from "./unlinked.ts";

/** The least pause between two measures of the disk. A measure that takes long is followed by a longer one. */
const DISK_POLL_MS = 50;

/** A request to run a program that the guard has allowed. */
export interface Order extends Invocation {
  /** Undefined only for a plugin that the operator has unjailed. */
  jail: Jail | undefined;
  granted: string[];
  stdin: Uint8Array | null;
  stdoutFile?: string;
  stderrFile?: string;
  timeoutMs?: number;
  memoryMb: number;
}

/** One program and all that it starts. */
export class Program {
  readonly output: Output;
  /** Its exit status. Rejects if it was stopped, and only once nothing of it is left. */
  readonly ended: Promise<number>;
  readonly #session: CallContext;
  readonly #order: Order;
  readonly #workspace: Workspace;
  readonly #stopper = new AbortController();
  readonly #files: (FileHandle | Draft)[] = [];

  constructor(session: CallContext, order: Order, shares: Shares) {
    const { limits } = session.environment;
    this.#session = session;
    this.#order = order;
    this.#workspace = session.state(Workspace);
    this.output = new Output(limits.programOutputBytes, () =>
      this.stop(limitExceeded(`${quote(order.program)} printed too much`, limits, "programOutputBytes")),
    );
    this.ended = this.#run(shares);
  }

  /** The first reason is the one that is reported. */
  stop(reason: unknown): void {
    this.#stopper.abort(reason);
  }

  async #run(shares: Shares): Promise<number> {
    const { signal } = this.#stopper;
    const { quota, scratch } = this.#workspace;
    const free = await shares.take(this.#session, signal);
    const folder = join(scratch, randomUUID());
    let status: number;
    try {
      await quota.check();
      status = await this.#supervise(await this.#start(folder));
    } finally {
      await this.output.close();
      await Promise.allSettled(this.#files.map((file) => file.close()));
      await erase(folder).finally(free);
    }
    signal.throwIfAborted();
    await quota.check();
    return status;
  }

  async #start(folder: string): Promise<Tethered> {
    const { store, limits } = this.#session.environment;
    const order = this.#order;
    const cwd = await inWorkspace(this.#session, order.cwd);
    await cwd.explained(async () => (await cwd.openFolder()).close());
    const workspace = cwd.bounds.root;
    const view = {
      workspace,
      temporary: join(folder, "tmp"),
      granted: order.granted,
      closed: await closedPlaces(store),
    };
    // A program outside the jail may load code from its home or its folder, so neither is one that a job writes to.
    const home = this.#session.state(JobPlace).isLaunched ? view.temporary : workspace;
    const command = await (order.jail ? jailedCommand(order.jail, order, view) : unjailedCommand(order, view, home));

    await mkdir(view.temporary, { recursive: true, mode: 0o700 });
    const [out, err] = await this.output.open(folder);
    const stdout = (await this.#redirect(order.stdoutFile)) ?? out;
    const isShared = order.stderrFile && order.stdoutFile && tidy(order.stderrFile) === tidy(order.stdoutFile);
    const stdio = [
      await this.#input(join(folder, "stdin"), order.stdin ?? new Uint8Array()),
      stdout,
      isShared ? stdout : ((await this.#redirect(order.stderrFile)) ?? err),
    ];
    if (order.jail) stdio.push(await this.#input(join(folder, "filter"), programFilter(order.granted.length > 0)));
    this.#stopper.signal.throwIfAborted();
    // A little over the quota, so that a file which reaches the cap is reported as passing the quota.
    const fileBytes = limits.workspaceBytes + 1;
    return new Tethered(command, { cwd: order.jail ? "/" : join(home, order.cwd), stdio, fileBytes });
  }

  async #input(path: string, content: Uint8Array): Promise<number> {
    await writeFile(path, content);
    const file = await open(path);
    this.#files.push(file);
    return file.fd;
  }

  async #redirect(path: string | undefined): Promise<number | undefined> {
    if (path === undefined) return undefined;
    const draft = await Draft.begin(await inWorkspace(this.#session, path));
    this.#files.push(draft);
    await draft.commit();
    return draft.file.fd;
  }

  async #supervise(tree: Tethered): Promise<number> {
    const { program, memoryMb, timeoutMs } = this.#order;
    const stop = (code: GloveboxError["code"], why: string) =>
      this.stop(new GloveboxError(code, `${quote(program)} was stopped: ${why}.`));
    tree.startWatch(memoryMb * MiB);
    tree.watch.setBusy(true);
    this.#stopper.signal.addEventListener("abort", () => tree.kill());
    const timer = timeoutMs && setTimeout(() => stop("TIMEOUT", `it ran past its ${timeoutMs} ms`), timeoutMs);
    const done = new AbortController();
    this.#watchDisk(tree, done.signal).catch((error) => done.signal.aborted || this.stop(error));
    try {
      return await tree.exited;
    } finally {
      clearTimeout(timer);
      done.abort();
      const verdict = tree.watch.verdict();
      if (verdict === "memory") stop("MEMORY_LIMIT", `it passed its memory limit of ${memoryMb} MiB`);
      if (verdict === "tasks") stop("LIMIT_EXCEEDED", `it had more than ${MAX_TASKS} threads and processes`);
      if (verdict === "unreadable") stop("CRASHED", "its memory could not be watched");
    }
  }

  async #watchDisk({ process: { pid } }: Tethered, signal: AbortSignal): Promise<void> {
    for (let took = 0; pid !== undefined; ) {
      await sleep(Math.max(DISK_POLL_MS, 2 * took), undefined, { signal });
      const began = performance.now();
      await this.#workspace.quota.check(await unlinkedBytes(pid));
      took = performance.now() - began;
    }
  }
}
