import { randomUUID } from "node:crypto";
import { type FileHandle, mkdir, open, writeFile } from "node:fs/promises";
import { constants } from "node:os";
import { join } from "node:path";
import { GloveboxError } from "../../../src/errors.ts";
import { quote } from "../../../src/formats/wording.ts";
import { limitExceeded, MiB, OVERLOADED } from "../../../src/limits.ts";
import { closedPlaces } from "../../authority/closed.ts";
import type { Lease } from "../../budget/memory.ts";
import { Child, type Jail, pidsOf } from "../../jail/index.ts";
import { MAX_TASKS } from "../../jail/watch.ts";
import type { CallContext } from "../context.ts";
import { inWorkspace } from "../files/locate.ts";
import { tidy } from "../files/place.ts";
import { Draft } from "../files/write.ts";
import { withRoute } from "../network/route.ts";
import { erase } from "../stores/places.ts";
import { helperClaim, type Shares } from "../stores/shares.ts";
import { Workspace } from "../stores/workspace.ts";
import { type Invocation, jailedSpec, unjailedSpec } from "./jail.ts";
import { Output } from "./output.ts";

/** A request to run a program that the guard has allowed. */
export interface ProgramRequest extends Invocation {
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
  readonly #call: CallContext;
  readonly #request: ProgramRequest;
  readonly #workspace: Workspace;
  readonly #stopper = new AbortController();
  readonly #files: (FileHandle | Draft)[] = [];

  constructor(call: CallContext, request: ProgramRequest, shares: Shares) {
    const { limits } = call.environment;
    this.#call = call;
    this.#request = request;
    this.#workspace = call.state(Workspace);
    this.output = new Output(limits.programOutputBytes, () =>
      this.stop(limitExceeded(`${quote(request.program)} printed too much`, limits, "programOutputBytes")),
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
    const call = this.#call;
    const { memory } = call.environment;
    const free = await call.waitForRoom(shares.take(call, signal));
    let lease: Lease | undefined;
    const folder = join(scratch, randomUUID());
    let status: number;
    try {
      await quota.check();
      lease = await call.waitForRoom(memory.take(helperClaim("program", call, this.#request.memoryMb), signal));
      const watch = await this.#start(folder);
      memory.occupy(lease, { watch, idleSince: () => undefined, isEnding: () => signal.aborted, stop() {} });
      status = await this.#supervise(watch);
    } finally {
      if (lease) memory.release(lease);
      await this.output.close();
      await Promise.allSettled(this.#files.map((file) => file.close()));
      await erase(folder).finally(free);
      quota.noteRemoval();
    }
    signal.throwIfAborted();
    await quota.check();
    return status;
  }

  async #start(folder: string): Promise<Child> {
    const { store, limits } = this.#call.environment;
    const request = this.#request;
    const cwd = await inWorkspace(this.#call, request.cwd);
    await cwd.explained(async () => (await cwd.openFolder()).close());
    const workspace = cwd.bounds.root;
    const view = {
      workspace,
      temporary: join(folder, "tmp"),
      granted: request.granted,
      closed: await closedPlaces(store),
    };
    // A program outside the jail may load code from its home or its folder, so neither is one that a job writes to.
    const home = this.#call.job?.isLaunched ? view.temporary : workspace;
    const spec = await (request.jail ? jailedSpec(request, view) : unjailedSpec(request, view, home));

    await mkdir(view.temporary, { recursive: true, mode: 0o700 });
    const [out, err] = await this.output.open(folder);
    const stdout = (await this.#redirect(request.stdoutFile)) ?? out;
    const isShared = request.stderrFile && request.stdoutFile && tidy(request.stderrFile) === tidy(request.stdoutFile);
    const stdio = [
      await this.#input(join(folder, "stdin"), request.stdin ?? new Uint8Array()),
      stdout,
      isShared ? stdout : ((await this.#redirect(request.stderrFile)) ?? err),
    ];
    this.#stopper.signal.throwIfAborted();
    // A little over the quota, so that a file which reaches the cap is reported as passing the quota.
    const fileBytes = limits.workspaceBytes + 1;
    // A job stays offline, whatever its executor may reach.
    const routed = request.jail && !this.#call.job ? withRoute(spec, this.#call, () => [this.#call]) : spec;
    return new Child(request.jail, { ...routed, limits: { openFiles: 1024, fileBytes } }, stdio);
  }

  async #input(path: string, content: Uint8Array): Promise<number> {
    await writeFile(path, content);
    const file = await open(path);
    this.#files.push(file);
    return file.fd;
  }

  async #redirect(path: string | undefined): Promise<number | undefined> {
    if (path === undefined) return undefined;
    const draft = await Draft.begin(await inWorkspace(this.#call, path));
    this.#files.push(draft);
    await draft.commit();
    return draft.file.fd;
  }

  async #supervise(child: Child): Promise<number> {
    const { program, memoryMb, timeoutMs } = this.#request;
    const stop = (code: GloveboxError["code"], why: string) =>
      this.stop(new GloveboxError(code, `${quote(program)} was stopped: ${why}.`));
    child.startWatch(memoryMb * MiB);
    child.setBusy(true);
    this.#stopper.signal.addEventListener("abort", () => child.kill());
    const timer = timeoutMs && setTimeout(() => stop("TIMEOUT", `it ran past its ${timeoutMs} ms`), timeoutMs);
    const done = new AbortController();
    const root = child.root();
    this.#workspace
      .watch(() => root && pidsOf(root), done.signal)
      .catch((error) => done.signal.aborted || this.stop(error));
    try {
      const status = await child.ended;
      return typeof status === "number" ? status : 128 + constants.signals[status];
    } finally {
      child.release();
      clearTimeout(timer);
      done.abort();
      const verdict = child.verdict();
      if (verdict === "memory") stop("MEMORY_LIMIT", `it passed its memory limit of ${memoryMb} MiB`);
      if (verdict === "total")
        this.stop(new GloveboxError("MEMORY_LIMIT", `${quote(program)} was stopped. ${OVERLOADED}`));
      if (verdict === "tasks") stop("LIMIT_EXCEEDED", `it had more than ${MAX_TASKS} threads and processes`);
      if (verdict === "unreadable") stop("CRASHED", "its memory could not be watched");
    }
  }
}
