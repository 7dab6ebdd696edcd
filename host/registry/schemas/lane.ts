import { join } from "node:path";
import * as z from "zod";
import { GloveboxError } from "../../../src/errors.ts";
import type { Verdict } from "../../../src/formats/json-schema-check.ts";
import { type Limits, MAX_TIMER_MS, MiB } from "../../../src/limits.ts";
import { Child, engineSpec, INSIDE, type Walls } from "../../jail/index.ts";
import { PACKAGE_ROOT } from "../../store/layout.ts";

const PROGRAM = join(PACKAGE_ROOT, "dist", "check-inputs.js");
const FLAGS = ["--max-old-space-size=512", "--max-semi-space-size=2", "--disable-sigusr1"];
const MEMORY_BYTES = 640 * MiB;
/** For the process to start, and to read a large task. It keeps to `timeoutMs` itself, unless V8 cannot be stopped. */
const GRACE_MS = 10_000;
const ANSWER = z.object({ faults: z.string().array(), nulls: z.string().array() }).or(z.object({ error: z.string() }));

export type Answer = Verdict | { error: string };

export interface Task {
  schema: string;
  inputs: string;
  /** Tasks take turns by this key. */
  owner: string;
  signal: AbortSignal | undefined;
  /** The tenant that pays for the check. `requireCpu` throws once its quota is spent. */
  payer?: { requireCpu(): void; bill(cpuMs: number): void } | undefined;
}

interface Waiting extends Task {
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

/** A jailed process that checks inputs, one task at a time. It is there only while it is used. */
export class Lane {
  readonly #walls: () => Walls;
  readonly #limits: Limits;
  readonly #timeoutMs: number;
  /** In the order of their turns. */
  readonly #queues = new Map<string, Set<Waiting>>();
  #running: Waiting | undefined;
  /** The CPU time that the running task has used. */
  #usedCpuMs = (): number => 0;
  #child: Child | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(walls: () => Walls, limits: Limits, timeoutMs: number) {
    this.#walls = walls;
    this.#limits = limits;
    this.#timeoutMs = timeoutMs;
  }

  run(task: Task): Promise<Answer> {
    const { owner, signal } = task;
    const queue = this.#queues.get(owner) ?? new Set();
    let cancel = () => {};
    return new Promise<Answer>((resolve, reject) => {
      if (this.#isClosed || signal?.aborted) throw cancelled();
      task.payer?.requireCpu();
      if (queue.size >= this.#limits.queuedCallsPerUser) {
        const problem = "Too many of this user's inputs wait to be checked (limits.queuedCallsPerUser)";
        throw new GloveboxError("LIMIT_EXCEEDED", `${problem}. Make fewer calls at once.`);
      }
      this.#child ??= this.#launch();
      const waiting = { ...task, resolve, reject };
      cancel = () => {
        queue.delete(waiting);
        reject(cancelled());
      };
      signal?.addEventListener("abort", cancel);
      this.#queues.set(owner, queue.add(waiting));
      if (!this.#running) this.#next();
    }).finally(() => signal?.removeEventListener("abort", cancel));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#running?.reject(cancelled());
    for (const queue of this.#queues.values()) for (const each of queue) each.reject(cancelled());
    this.#queues.clear();
    clearTimeout(this.#timer);
    await this.#stop();
  }

  #finish(answer: Answer): void {
    const owner = this.#running?.owner ?? "";
    const queue = this.#queues.get(owner);
    if (queue && this.#queues.delete(owner)) this.#queues.set(owner, queue);
    const cpuMs = this.#usedCpuMs();
    if (cpuMs > 0) this.#running?.payer?.bill(cpuMs);
    this.#running?.resolve(answer);
    this.#next();
  }

  #next(): void {
    clearTimeout(this.#timer);
    this.#running = undefined;
    for (const [owner, queue] of this.#queues) {
      [this.#running] = queue;
      if (this.#running && queue.delete(this.#running)) break;
      this.#queues.delete(owner);
    }
    const task = this.#running;
    if (!task) {
      this.#child?.setBusy(false);
      if (this.#child) this.#timer = setTimeout(() => this.#stop(), this.#limits.idleProcessMs).unref();
      return;
    }
    this.#child ??= this.#launch();
    this.#usedCpuMs = cpuClock(this.#child);
    this.#child.setBusy(true);
    this.#child.socket(0).write(`${this.#timeoutMs}\n${task.schema}\n${task.inputs}\n`);
    // This timer also keeps Node alive until the answer.
    this.#timer = setTimeout(() => this.#child?.kill(), Math.min(this.#timeoutMs + GRACE_MS, MAX_TIMER_MS));
  }

  async #stop(): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    child?.ref();
    child?.kill();
    await child?.ended.catch(() => {});
  }

  #launch(): Child {
    const { engine, jail } = this.#walls();
    const program = jail ? "/glovebox/schemas.mjs" : PROGRAM;
    const command = [jail ? INSIDE.node : engine.node, ...FLAGS, program];
    const spec = { ...engineSpec(engine, [{ from: PROGRAM, to: program }]), command };
    const child = new Child(jail, spec, ["pipe", "pipe", "ignore"]);
    child.unref();
    let line = "";
    let isWatched = false;
    const output = child.socket(1).setEncoding("utf8");
    output.on("data", (chunk: string) => {
      if (this.#child !== child) return;
      // The first line is empty, and says that it has started.
      if (!isWatched) child.startWatch(MEMORY_BYTES);
      isWatched = true;
      line = line ? line + chunk : chunk.trimStart();
      if (line.length > this.#limits.valueBytes) return child.kill();
      if (!line || !chunk.endsWith("\n")) return;
      let answer: Answer;
      try {
        answer = ANSWER.parse(JSON.parse(line));
      } catch {
        return child.kill();
      }
      line = "";
      this.#finish(answer);
    });
    const died = () => {
      child.release();
      if (this.#child !== child) return;
      this.#child = undefined;
      this.#finish({ error: "The check ran out of time or memory" });
    };
    child.ended.then(died, died);
    return child;
  }
}

/** A sample may hold the end of the task before, so no task counts for more than the time that it took. */
function cpuClock(child: Child): () => number {
  const [cpuMs, began] = [child.usedCpuMs(), performance.now()];
  return () => Math.min(child.usedCpuMs() - cpuMs, Math.round(performance.now() - began));
}

const cancelled = () => new GloveboxError("CANCELLED", "The call was cancelled while its inputs were being checked.");
