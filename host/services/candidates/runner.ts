// The jails in which one candidate at a time runs. Like any plugin process, they may write any bytes.
import type { Socket } from "node:net";
import { GloveboxError } from "../../../src/errors.ts";
import { MiB, OVERLOADED } from "../../../src/limits.ts";
import type { CandidateFailure } from "../../../src/sdk/candidate.ts";
import { printable } from "../../../src/values/text.ts";
import { type Child, drained, pidsOf } from "../../jail/index.ts";
import { startClock } from "./clock.ts";

export interface Answer {
  value: CandidateFailure | "ok";
  bytes: Uint8Array;
}

export interface Jails {
  /** The first takes the orders, on its descriptor 3. */
  children: [Child, ...Child[]];
  /** The candidate's own code runs in that process, so it serves only one, and its end is the candidate's doing. */
  isCandidate: boolean;
}

const RESULTS: Record<string, Answer["value"]> = { o: "ok", w: "wrong", e: "error", m: "memory" };
/** The watch allows a little more than the limit, so that whatever it kills has also been reported as over it. */
const SLACK_BYTES = 16 * MiB;
const TAIL_CHARS = 2_000;
const DRAIN_MS = 60_000;

const failed = (value: CandidateFailure, text: string): Answer => ({ value, bytes: Buffer.from(text) });
const TOO_MUCH = failed("error", "The candidate's output is too large.");
const OUT_OF_MEMORY = failed("memory", "The candidate passed its memory limit (limits.candidateMemoryMb).");
const ENDED = failed("error", "The candidate's process ended.");

export class Runner {
  readonly children: Jails["children"];
  readonly isCandidate: boolean;
  /** Settles once all its processes are gone. */
  readonly gone: Promise<void>;
  idleSince: number | undefined;
  readonly #socket: Socket;
  readonly #mostBytes: number;
  #awaited: ((outcome: Answer | Error) => void) | undefined;
  /** Once it is set, it is the answer to everything. */
  #ending: Answer | Error | undefined;
  #chunks: Buffer[] = [];
  #unread = 0;
  #outputBytes = 0;
  #isReady = false;
  #printed = "";
  #stopClock: (() => void) | undefined;

  constructor({ children, isCandidate }: Jails, mostBytes: number) {
    this.children = children;
    this.isCandidate = isCandidate;
    this.#mostBytes = mostBytes;
    this.#socket = children[0].socket(3).on("data", (chunk: Buffer) => this.#receive(chunk));
    for (const child of children) {
      child.socket(2).on("data", (chunk: Buffer) => {
        if (this.#isReady && isCandidate) this.#count(chunk);
        else this.#printed = (this.#printed + chunk.toString()).slice(-TAIL_CHARS);
      });
    }
    const exits = children.map((child) => child.ended.catch(() => {}));
    this.gone = Promise.race(exits).then(async () => {
      for (const child of children) child.kill();
      await Promise.all(exits);
      // The pipes of a jail that is gone close by themselves, so a slow machine loses no output here.
      await drained([this.#socket, children[0].socket(1), children[0].socket(2)], DRAIN_MS);
      this.end(this.#verdict() ?? (isCandidate && this.#isReady ? ENDED : this.#crash()));
      for (const child of children) child.release();
    });
  }

  get isEnding(): boolean {
    return this.#ending !== undefined;
  }

  /** Waits until it can take a candidate, whose memory is then what it grows by. */
  async start(memoryMb: number): Promise<void> {
    await this.#next();
    this.#isReady = true;
    for (const child of this.children) child.startWatch(memoryMb * MiB + SLACK_BYTES);
  }

  /** A new candidate has it. */
  begin(timeoutMs: number): void {
    this.idleSince = undefined;
    for (const child of this.children) {
      child.setBusy(true);
      child.ref();
    }
    const pids = () => this.children.flatMap((child) => child.root() ?? []).flatMap(pidsOf);
    const late = () => this.end(failed("timeout", `The candidate used more than its ${timeoutMs} ms.`));
    this.#stopClock = startClock({ pids, isAwaited: () => this.#awaited !== undefined }, timeoutMs, late);
  }

  rest(): void {
    this.#stopClock?.();
    this.idleSince = performance.now();
    for (const child of this.children) {
      child.setBusy(false);
      child.unref();
    }
  }

  /** Rejects only for a fault that is not the candidate's. */
  ask(...order: unknown[]): Promise<Answer> {
    const frame = Buffer.from(`    ${JSON.stringify(order)}`);
    frame.writeUInt32BE(frame.length - 4);
    this.#socket.write(frame);
    return this.#next();
  }

  async runProgram(source: string, stdin: string): Promise<Answer> {
    if (!this.isCandidate) return this.ask("run", source, stdin);
    const [child] = this.children;
    const output: Buffer[] = [];
    child.socket(1).on("data", (chunk: Buffer) => this.#count(chunk) && output.push(chunk));
    child.socket(0).end(stdin);
    const answer = await this.ask("run", source);
    if (answer === ENDED && (await child.ended) === 0) return { value: "ok", bytes: Buffer.concat(output) };
    return answer.value === "ok" ? ENDED : answer;
  }

  end(outcome: Answer | Error): void {
    this.#ending ??= outcome;
    this.#stopClock?.();
    for (const child of this.children) {
      // Until it is gone, somebody may be waiting for that.
      child.ref();
      child.kill();
    }
    this.#settle(this.#ending);
  }

  #next(): Promise<Answer> {
    return new Promise((resolve, reject) => {
      this.#awaited = (outcome) => (outcome instanceof Error ? reject(outcome) : resolve(outcome));
      if (this.#ending) this.#settle(this.#ending);
    });
  }

  #settle(outcome: Answer | Error): void {
    const awaited = this.#awaited;
    this.#awaited = undefined;
    awaited?.(outcome);
  }

  #count(chunk: Buffer): boolean {
    this.#outputBytes += chunk.length;
    if (this.#outputBytes > this.#mostBytes) this.end(TOO_MUCH);
    return !this.#ending;
  }

  /** A frame is its length, a letter for the result, and a text. */
  #receive(chunk: Buffer): void {
    if (this.#ending) return;
    this.#unread += chunk.length;
    this.#chunks.push(chunk);
    if ((this.#chunks[0] as Buffer).length < 4) this.#chunks = [Buffer.concat(this.#chunks)];
    if (this.#unread < 4) return;
    const size = (this.#chunks[0] as Buffer).readUInt32BE() + 4;
    if (!this.#awaited || this.#unread > size || size > this.#mostBytes + 5) {
      this.end(this.isCandidate ? TOO_MUCH : this.#crash());
      return;
    }
    if (this.#unread < size) return;
    const frame = Buffer.concat(this.#chunks.splice(0));
    this.#unread = 0;
    const bytes = frame.subarray(5);
    const value = this.isCandidate ? "ok" : RESULTS[frame.toString("latin1", 4, 5)];
    const verdict = this.#verdict() ?? (value === "memory" ? OUT_OF_MEMORY : undefined);
    if (verdict) this.end(verdict);
    else this.#settle(value ? { value, bytes } : new GloveboxError("INVALID_INPUT", printable(bytes.toString())));
  }

  /** Why the memory watch ended it, if it did. */
  #verdict(): Answer | Error | undefined {
    for (const child of this.children) {
      const verdict = child.verdict();
      if (verdict === "memory") return OUT_OF_MEMORY;
      if (verdict === "tasks") return failed("error", "The candidate started too many threads.");
      if (verdict === "total") return new GloveboxError("MEMORY_LIMIT", `A candidate was stopped. ${OVERLOADED}`);
      if (verdict === "unreadable") return new GloveboxError("CRASHED", "A candidate's memory could not be watched.");
    }
    return undefined;
  }

  #crash(): GloveboxError {
    return new GloveboxError("CRASHED", `The process that runs candidates ended. ${printable(this.#printed)}`.trim());
  }
}
