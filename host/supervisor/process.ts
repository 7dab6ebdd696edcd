import type { Limits } from "../../src/limits.ts";
import { ProtocolError } from "../../src/protocol/frames.ts";
import { killCeiling } from "../../src/protocol/memory.ts";
import * as Message from "../../src/protocol/messages.ts";
import { CANCEL_GRACE_MS, type Setup } from "../../src/protocol/payloads.ts";
import { cut, printable } from "../../src/values/text.ts";
import type { Confined, Exit } from "../walls/index.ts";
import type { Call, Holder, Outcome } from "./call.ts";
import { Channel, type Listener } from "./channel.ts";
import { type Death, errorFor } from "./death.ts";
import { parseFailure } from "./failure.ts";
import { Ledger } from "./ledger.ts";
import { relayLog } from "./logs.ts";
import { Pace } from "./pace.ts";
import type { Program } from "./program.ts";
import { Requests } from "./requests.ts";
import type { SentCall } from "./sent-call.ts";

/** A call that has waited this long in a process without beginning is taken back. */
const STALL_MS = 50;
/** With no call ahead of it, the process is probably only waiting for a core, as any other would. */
const UNBLOCKED_STALL_MS = 1_000;
/** From the signal to the kill. */
const KILL_AFTER_MS = CANCEL_GRACE_MS + 100;
const HELLO_WITHIN_MS = 30_000;
const MAX_PROGRESS_BYTES = 1024;

/** The pool that a process works for. */
export interface Employer {
  readonly program: Program;
  /** The process may have room for more calls. */
  freed(): void;
  /** A call that never began here, and has to run elsewhere. */
  takeBack(call: Call): void;
  ended(process: PluginProcess, death: Death): void;
}

/** One plugin process, which is taken to be hostile. */
export class PluginProcess implements Holder, Listener {
  readonly confined: Confined;
  readonly ledger = new Ledger();
  readonly pace = new Pace();
  /** Settles when the process is gone and every call that it held is answered or taken back. */
  readonly gone: Promise<void>;
  /** Set while one call's code keeps others from beginning: whose call that is, if known, and since when. */
  stall: { fairnessKey: string | undefined; at: number; cpuMs: number } | undefined;
  /** Its place is needed, so it gets no more calls and stops when it has none. */
  draining = false;
  lastUsedAt = performance.now();
  readonly #limits: Limits;
  readonly #channel: Channel;
  readonly #requests: Requests;
  readonly #stopLog = { logBytes: 0 };
  #employer: Employer | undefined;
  #greeted = false;
  #fence = 0;
  #recalledUpTo = 0;
  #instances = 0;
  #answered = false;
  /** Why the kernel is ending it. */
  #ending: string | undefined;
  #violated = false;
  #released = false;

  constructor(confined: Confined, limits: Limits) {
    this.confined = confined;
    this.#limits = limits;
    this.#channel = new Channel(confined, limits, this);
    this.#requests = new Requests(this.#channel, limits);
    confined.input.on("drain", () => this.caughtUp());
    this.gone = confined.exited.then((exit) => this.#afterExit(exit));
  }

  get starting(): boolean {
    return !this.#greeted && !this.ending;
  }

  get ending(): boolean {
    return this.#ending !== undefined;
  }

  get idle(): boolean {
    return this.ledger.size === 0 && !this.ending;
  }

  get bytesHeard(): number {
    return this.#channel.piped;
  }

  get hasRoom(): boolean {
    if (!this.#greeted || this.ending || this.draining || this.stall) return false;
    return this.pace.admits(this.ledger) && !this.#channel.congested;
  }

  /** Gives the process its one plugin. No code is sent before its hello, when it is sure to die with the kernel. */
  employ(employer: Employer): void {
    this.#employer = employer;
    this.lastUsedAt = performance.now();
    if (this.#greeted) this.#load(employer.program);
  }

  send(call: Call, now: number): void {
    if (!call.start()) return;
    if (this.ledger.backlog === 0) this.pace.resume(now);
    const sent = this.ledger.add(call, now);
    call.holder = this;
    call.sentAs = sent.id;
    this.lastUsedAt = now;
    this.#updateMemoryLimit();
    // A single call never waits for a batch.
    const isAlone = this.ledger.size === 1;
    if (isAlone) this.confined.setBusy(true);
    this.#channel.send([Message.CALL, sent.id, sent.tenancy.number, call.task.head, call.task.inputs], isAlone);
  }

  abort(call: Call): void {
    // Not from within the signal's listener or a frame's handler, where the journal cannot be read.
    queueMicrotask(() => {
      const sent = this.ledger.find(call.sentAs);
      if (sent?.call !== call || sent.recalled || this.#released) return;
      if (!this.ledger.hasBegun(sent)) this.#recall();
      if (sent.recalled || call.answered) return;
      sent.signalledAt = performance.now();
      this.#channel.send([Message.CANCEL, sent.id, call.abortedWith?.code ?? "CANCELLED"]);
    });
  }

  /** Enforces every deadline. */
  tick(now: number): void {
    if (this.ending) return;
    if (this.starting && now - this.lastUsedAt > HELLO_WITHIN_MS) this.kill("it did not start");
    if (this.ledger.size === 0) return;
    const waiting = this.ledger.oldestWaiting;
    if (waiting && now - waiting.sentAt > STALL_MS) this.#recallIfStalled(now);

    const overdue: SentCall[] = [];
    let others = 0;
    for (const sent of this.ledger.all()) {
      if (sent.recalled) continue;
      sent.call.abortIfLate(now);
      if (sent.signalledAt !== undefined && now - sent.signalledAt > KILL_AFTER_MS) overdue.push(sent);
      else others++;
    }
    if (overdue.length > 0) this.#endOverdue(overdue, others);
    // With no call left to have a deadline, nothing else would end a process that is stuck.
    else if (others === 0 && now - this.lastUsedAt > this.#limits.stopTimeoutMs) this.kill("it stopped answering");
  }

  /** Runs `stop()` in every instance, then ends. */
  async stop(): Promise<void> {
    if (this.idle && this.ledger.lastSent > 0) {
      this.#ending = "it was shut down";
      this.confined.setBusy(true);
      this.#channel.send([Message.STOP]);
    } else if (!this.ending) {
      this.kill("it was shut down");
    }
    // This also keeps Node alive until the process is gone.
    const deadline = setInterval(() => this.confined.kill(), this.#limits.stopTimeoutMs + KILL_AFTER_MS);
    await this.gone;
    clearInterval(deadline);
  }

  kill(reason: string): void {
    this.#ending ??= reason;
    this.confined.kill();
  }

  receive(message: Message.ToKernel): void {
    if (this.#greeted === (message[0] === Message.HELLO)) throw new ProtocolError("a missing or repeated hello");
    switch (message[0]) {
      case Message.ENTER:
        this.ledger.enter(message[1]);
        break;
      case Message.RETURNED:
        this.#answer(this.ledger.live(message[1]), message[2]);
        break;
      case Message.FAILED: {
        const sent = this.ledger.live(message[1]);
        this.#answer(sent, parseFailure(message[2], sent.refusals, this.#limits));
        break;
      }
      case Message.REQUEST: {
        const [, call, id, name, args, bytes] = message;
        this.#requests.add({ sent: this.ledger.live(call), id, name, args, bytes });
        break;
      }
      case Message.LOG: {
        const sent = message[1] === Message.NO_CALL ? undefined : this.ledger.live(message[1]);
        const to = sent ? sent.call.task.handler : this.#employer?.program;
        if (to && !sent?.call.answered) relayLog(sent ?? this.#stopLog, this.#limits, to, message[2], message[3]);
        break;
      }
      case Message.PROGRESS: {
        const { call } = this.ledger.live(message[1]);
        const fraction = Math.min(1, message[2] / 1e6);
        if (!call.answered) call.task.handler.progress(fraction, cut(message[3], MAX_PROGRESS_BYTES));
        break;
      }
      case Message.DECLINED:
        this.#declined(this.ledger.begun(message[1]));
        break;
      case Message.DROPPED:
        this.ledger.dropScope(message[1]);
        this.#updateMemoryLimit();
        break;
      case Message.HELLO:
        this.#greeted = true;
        if (this.#employer) this.#load(this.#employer.program);
    }
  }

  caughtUp(): void {
    // Calls that were taken back are still to be declined, and until then the process is behind.
    if (this.ledger.lastBegun >= this.#fence) this.stall = undefined;
    this.pace.observe(this.ledger);
    this.#requests.serve();
    if (this.draining && this.idle) void this.stop();
    this.#employer?.freed();
  }

  violated(error: ProtocolError): void {
    this.#violated = true;
    this.kill(`it broke the protocol with ${error.message}`);
  }

  #load({ config, memoryMb, code }: Program): void {
    this.confined.startWatch(killCeiling(memoryMb, 0));
    const setup: Setup = { config, memoryMb, limits: this.#limits };
    this.#channel.send([Message.LOAD, JSON.stringify(setup), code]);
  }

  #updateMemoryLimit(): void {
    if (this.#instances === this.ledger.instances || !this.#employer) return;
    this.#instances = this.ledger.instances;
    this.confined.setMemoryLimit(killCeiling(this.#employer.program.memoryMb, this.#instances));
  }

  #answer(sent: SentCall, outcome: Outcome): void {
    this.#answered = true;
    this.ledger.remove(sent);
    sent.call.answer(outcome);
  }

  #declined(sent: SentCall): void {
    if (sent.id > this.#fence || sent.active) throw new ProtocolError("a call declined without cause");
    this.ledger.remove(sent);
    if (!sent.recalled) this.#employer?.takeBack(sent.call);
  }

  #recallIfStalled(now: number): void {
    this.#channel.readJournal();
    const { size, backlog, oldestWaiting } = this.ledger;
    if (oldestWaiting && (size > backlog || now - oldestWaiting.sentAt > UNBLOCKED_STALL_MS)) this.#recall();
  }

  /** Takes back every call that has not begun. If the journal cannot be read just now, the next tick tries again. */
  #recall(): void {
    if (this.stall && this.#recalledUpTo === this.ledger.lastSent) return;
    this.#fence = this.ledger.lastSent;
    this.#channel.fence(this.#fence);
    this.stall ??= { fairnessKey: undefined, at: performance.now(), cpuMs: this.confined.cpuMs() ?? 0 };
    if (!this.#channel.readJournal()) return;
    this.#recalledUpTo = this.#fence;
    this.stall.fairnessKey = this.ledger.running?.call.fairnessKey;
    // Newest first, since each goes to the front of its queue.
    for (const sent of [...this.ledger.all()].reverse()) {
      if (this.ledger.hasBegun(sent) || sent.recalled) continue;
      sent.recalled = true;
      this.#employer?.takeBack(sent.call);
    }
    this.#requests.serve();
    this.#employer?.freed();
  }

  /**
   * These calls were told to end and have not. They are answered now. The process is killed too, unless it is
   * only busy with another call, which has a deadline of its own.
   */
  #endOverdue(overdue: SentCall[], others: number): void {
    this.#channel.readJournal();
    const { running } = this.ledger;
    const isBusyWithOther = others > 0 && running !== undefined && !overdue.includes(running);
    const stuck = overdue.filter((sent) => this.ledger.find(sent.id));
    for (const { call } of stuck) {
      if (call.abortedWith) call.answer(call.abortedWith);
    }
    if (stuck.length > 0 && !isBusyWithOther) this.kill("another call in it did not end when it was told to");
  }

  /** What a process printed may hold any of its scopes' data. Once it has had a call, only the operator sees that. */
  #explain(detail: string, outOfMemory: boolean): string {
    if (this.ledger.lastSent === 0) return printable(detail);
    const [how = "", ...printed] = detail.split("\n");
    if (printed.length > 0 && !outOfMemory)
      this.#employer?.program.log("error", `Its process ended: ${printable(detail)}`);
    return how;
  }

  #afterExit({ outOfMemory, detail }: Exit): void {
    const expected = this.ending && !this.#violated;
    const reason = this.#ending ?? this.#explain(detail, outOfMemory);
    this.#ending ??= "it ended";
    // If the journal cannot say which calls had begun, any may have, and none may run again.
    const isCertain = this.#channel.readJournal();
    this.#channel.close();
    this.#released = true;
    this.confined.release();

    const death: Death = {
      outOfMemory,
      expected: expected && !outOfMemory,
      reason,
      began: this.ledger.lastBegun > 0,
      answered: this.#answered,
    };
    const { running } = this.ledger;
    for (const sent of [...this.ledger.all()].reverse()) {
      if (sent.recalled || !this.#employer) continue;
      if (isCertain && !this.ledger.hasBegun(sent)) this.#employer.takeBack(sent.call);
      else sent.call.answer(errorFor(death, this.#employer.program, sent === running || this.ledger.size === 1));
    }
    this.#employer?.ended(this, death);
  }
}
