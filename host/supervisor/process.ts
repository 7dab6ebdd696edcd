import type { Limits } from "../../src/limits.ts";
import { ProtocolError } from "../../src/protocol/frames.ts";
import { killCeiling, streamBytes } from "../../src/protocol/memory.ts";
import * as Message from "../../src/protocol/messages.ts";
import { CANCEL_GRACE_MS, type Setup } from "../../src/protocol/payloads.ts";
import { cut, printable } from "../../src/values/text.ts";
import type { Exit, Walled } from "../jail/index.ts";
import type { Call, CallHandler, Holder, Outcome, ProcessPlan, Program } from "./call.ts";
import { Channel, type Listener, type Wire } from "./channel.ts";
import { type Death, errorFor } from "./death.ts";
import { InFlightCalls, type SentCall } from "./in-flight.ts";
import { Pace } from "./pace.ts";
import { type RecallListener, Recalls } from "./recalls.ts";
import { parseFailure, relayLog } from "./reports.ts";
import { Requests } from "./requests.ts";

/** From the signal to the kill. */
const KILL_AFTER_MS = CANCEL_GRACE_MS + 100;
/** The same, in a process that holds other users' calls. */
const KILL_SHARED_AFTER_MS = 2_000;
const HELLO_WITHIN_MS = 30_000;
const MAX_PROGRESS_BYTES = 1024;
const TRIM_EVERY_MS = 500;
/** A dropped instance's memory comes back only once its code has stopped and its isolate is freed. */
const FREED_WITHIN_MS = 2_000;

/** The pool that a process belongs to. */
export interface ProcessOwner extends RecallListener {
  readonly program: Program;
  readonly isLasting: boolean;
  ended(process: PluginProcess, death: Death): void;
}

/** One plugin process, which is taken to be hostile. */
export class PluginProcess implements Holder, Listener {
  readonly confined: Walled;
  readonly inFlight = new InFlightCalls();
  readonly pace = new Pace();
  /** Settles when the process is gone and every call that it held is answered or taken back. */
  readonly gone: Promise<void>;
  /** Its place is needed, so it gets no more calls and stops when it has none. */
  draining = false;
  /** The one user whose calls it takes. Undefined while it is for all. */
  user: string | undefined;
  /** Others' calls are still ending beside a suspect's, so it takes no more, and stops when it has none. */
  retired = false;
  /** The scope that its jail was made for, if it was made for one. */
  scopeKey: string | undefined;
  /** It was ended because it was no longer needed. */
  wasStopped = false;
  lastUsedAt = performance.now();
  readonly #limits: Limits;
  readonly #channel: Wire;
  readonly #plan: ProcessPlan | undefined;
  readonly #requests: Requests;
  readonly #recalls: Recalls;
  /** Lines that belong to no call. Each call that begins renews the allowance. */
  #ownLog = { logBytes: 0, lastBegun: 0 };
  #owner: ProcessOwner | undefined;
  /** What a spare is to get ready for. */
  #expected: Pick<Program, "memoryMb" | "timeZone"> | undefined;
  #saidHello = false;
  #answered = false;
  /** The first user whom it said to crowd out the others. */
  #blamed: string | undefined;
  #trimmedAt = 0;
  /** The memory limit still counts the instances that it had before the latest drops. */
  #beforeDrops: { instances: number; timer: NodeJS.Timeout } | undefined;
  /** Why the kernel is ending it. */
  #ending: string | undefined;
  #violated = false;
  #released = false;

  constructor(confined: Walled, limits: Limits, plan?: ProcessPlan) {
    this.confined = confined;
    this.#limits = limits;
    this.#plan = plan;
    this.#channel = plan?.wire?.(confined, this) ?? new Channel(confined, limits, this);
    this.#requests = new Requests(this.#channel, limits);
    this.#recalls = new Recalls(this.#channel, confined, this.inFlight, {
      takeBack: (call) => this.#owner?.takeBack(call),
      suspect: (user) => this.#owner?.suspect(user),
      freed: () => {
        this.#requests.serve();
        this.#owner?.freed();
      },
    });
    confined.input.on("drain", () => this.caughtUp());
    this.gone = confined.exited.then((exit) => this.#afterExit(exit));
  }

  get tenantId(): string | undefined {
    return this.#owner?.program.tenant?.id;
  }

  get starting(): boolean {
    return !this.#saidHello && !this.ending;
  }

  get ending(): boolean {
    return this.#ending !== undefined;
  }

  get idle(): boolean {
    return this.inFlight.size === 0 && !this.ending;
  }

  get liveCalls(): CallHandler[] {
    return [...this.inFlight.all()].flatMap(({ call, recalled }) => (recalled || call.answered ? [] : call.handler));
  }

  get stall(): Recalls["stall"] {
    return this.#recalls.stall;
  }

  get bytesRead(): number {
    return this.#channel.piped;
  }

  get hasRoom(): boolean {
    if (!this.#saidHello || this.ending || this.draining || this.retired || this.stall) return false;
    return this.pace.admits(this.inFlight) && !this.#channel.congested;
  }

  /** It keeps state between calls, so it is no cache. */
  get isLasting(): boolean {
    return this.#owner?.isLasting === true;
  }

  /** Kills it if its plan no longer holds. Says whether it is ending, for that reason or another. */
  endIfStale(): boolean {
    const reason = this.ending ? undefined : this.#plan?.staleness?.(this.idle);
    if (reason) this.kill(reason);
    return this.ending;
  }

  /** Has a new spare get ready, after its hello, for any plugin with these settings. */
  warm(expected: Pick<Program, "memoryMb" | "timeZone">): void {
    this.#expected = expected;
  }

  /** Gives the process its one plugin. No code is sent before its hello, when it is sure to die with the kernel. */
  assign(owner: ProcessOwner): void {
    this.#owner = owner;
    this.lastUsedAt = performance.now();
    if (this.#saidHello) this.#load(owner.program);
  }

  send(call: Call, now: number, othersWait = false): void {
    if (!call.start()) return;
    if (this.inFlight.backlog === 0) this.pace.resume(now);
    const sent = this.inFlight.add(call, now);
    call.holder = this;
    call.sentAs = sent.id;
    this.lastUsedAt = now;
    this.#updateMemoryLimit();
    // A single call never waits for a batch.
    const isAlone = this.inFlight.size === 1;
    if (isAlone) this.confined.setBusy(true);
    this.#channel.send(
      [Message.CALL, sent.id, sent.slot.number, call.task.head, call.task.inputs],
      isAlone && !othersWait,
    );
  }

  abort(call: Call): void {
    // Not from within the signal's listener or a frame's handler, where the journal cannot be read.
    queueMicrotask(() => {
      const sent = this.inFlight.find(call.sentAs);
      if (sent?.call !== call || sent.recalled || this.#released) return;
      if (!this.inFlight.hasBegun(sent)) this.#recalls.recallWaiting();
      if (sent.recalled || call.answered) return;
      sent.signalledAt = performance.now();
      this.#channel.send([Message.CANCEL, sent.id, call.abortedWith?.code ?? "CANCELLED"]);
    });
  }

  /** Enforces every deadline. */
  tick(now: number): void {
    if (this.ending) return;
    if (this.starting && now - this.lastUsedAt > HELLO_WITHIN_MS) this.kill("it did not start");
    if (this.inFlight.size === 0) return;
    this.#recalls.tick(now);

    const overdue: SentCall[] = [];
    let others = 0;
    for (const sent of this.inFlight.all()) {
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
  async stop(reason = "it was shut down"): Promise<void> {
    this.wasStopped ||= !this.ending;
    if (this.idle && this.inFlight.lastSent > 0) {
      this.#ending = reason;
      this.confined.setBusy(true);
      this.#channel.send([Message.STOP]);
    } else if (!this.ending) {
      this.kill(reason);
    }
    // This also keeps Node alive until the process is gone.
    const deadline = setInterval(() => this.confined.kill(), this.#limits.stopTimeoutMs + KILL_AFTER_MS);
    await this.gone;
    clearInterval(deadline);
  }

  trim(): void {
    const now = performance.now();
    if (this.inFlight.instances < 2 || this.ending || now - this.#trimmedAt < TRIM_EVERY_MS) return;
    this.#trimmedAt = now;
    this.#channel.send([Message.TRIM]);
  }

  kill(reason: string): void {
    this.#ending ??= reason;
    this.confined.kill();
  }

  receive(message: Message.ToKernel): void {
    if (this.#saidHello === (message[0] === Message.HELLO)) throw new ProtocolError("a missing or repeated hello");
    switch (message[0]) {
      case Message.ENTER:
        this.inFlight.enter(message[1]);
        break;
      case Message.RETURNED:
        this.#answer(this.inFlight.live(message[1]), message[2]);
        break;
      case Message.FAILED: {
        const sent = this.inFlight.live(message[1]);
        this.#answer(sent, parseFailure(message[2], sent.refusals, this.#limits));
        break;
      }
      case Message.REQUEST: {
        const [, call, id, name, args, bytes] = message;
        this.#requests.add({ sent: this.inFlight.live(call), id, name, args, bytes });
        break;
      }
      case Message.LOG:
        this.#log(message[1], message[2], message[3]);
        break;
      case Message.PROGRESS: {
        const { call, recalled } = this.inFlight.live(message[1]);
        const fraction = Math.min(1, message[2] / 1e6);
        if (!call.answered && !recalled) call.handler.progress(fraction, cut(message[3], MAX_PROGRESS_BYTES));
        break;
      }
      case Message.DECLINED:
        this.#recalls.declined(this.inFlight.begun(message[1]));
        break;
      case Message.DROPPED:
        this.#lowerMemoryLimitLater();
        this.inFlight.dropScope(message[1]);
        break;
      case Message.PONG:
        this.#recalls.ponged();
        break;
      case Message.BLAME:
        this.#blame(this.inFlight.slotNumbered(message[1])?.fairnessKey);
        break;
      case Message.HELLO:
        this.#saidHello = true;
        if (this.#owner) this.#load(this.#owner.program);
        else if (this.#expected) this.#sendWarm(this.#expected);
    }
  }

  caughtUp(): void {
    this.#recalls.caughtUp();
    this.pace.observe(this.inFlight);
    this.#requests.serve();
    if ((this.draining || this.retired) && this.idle) void this.stop();
    this.#owner?.freed();
  }

  violated(error: ProtocolError): void {
    this.#violated = true;
    this.kill(`it broke the protocol with ${error.message}`);
  }

  /** The watch starts first, so that what a spare sets up counts against its plugin's limit, as in any other process. */
  #sendWarm({ memoryMb, timeZone }: Pick<Program, "memoryMb" | "timeZone">): void {
    this.confined.startWatch(killCeiling(memoryMb, 0, this.#limits));
    this.#channel.send([Message.WARM, JSON.stringify({ memoryMb, timeZone })]);
  }

  #load({ config, memoryMb, timeZone, runsScripts, code }: Program): void {
    this.confined.startWatch(killCeiling(memoryMb, 0, this.#limits));
    const setup: Setup = { config, memoryMb, timeZone, runsScripts, limits: this.#limits };
    this.#channel.send([Message.LOAD, JSON.stringify(setup), code]);
  }

  #updateMemoryLimit(): void {
    if (!this.#owner) return;
    const instances = Math.max(this.inFlight.instances, this.#beforeDrops?.instances ?? 0);
    this.confined.setMemoryLimit(
      killCeiling(this.#owner.program.memoryMb, instances, this.#limits) + streamBytes(this.inFlight.lastSent),
    );
  }

  /** Lowering it at once would kill the calls that are left, for memory that is on its way back. */
  #lowerMemoryLimitLater(): void {
    const lower = () => {
      this.#beforeDrops = undefined;
      this.#updateMemoryLimit();
    };
    this.#beforeDrops ??= { instances: 0, timer: setTimeout(lower, FREED_WITHIN_MS).unref() };
    this.#beforeDrops.instances = Math.max(this.#beforeDrops.instances, this.inFlight.instances);
    this.#beforeDrops.timer.refresh();
  }

  #log(id: number, level: number, text: string): void {
    if (id !== Message.NO_CALL) {
      const sent = this.inFlight.live(id);
      if (!sent.call.answered && !sent.recalled) relayLog(sent, this.#limits, sent.call.handler, level, text);
      return;
    }
    const { lastBegun } = this.inFlight;
    if (this.#ownLog.lastBegun !== lastBegun) this.#ownLog = { logBytes: 0, lastBegun };
    if (this.#owner) relayLog(this.#ownLog, this.#limits, this.#owner.program, level, text);
  }

  #answer(sent: SentCall, outcome: Outcome): void {
    this.#answered = true;
    this.inFlight.remove(sent);
    if (this.inFlight.size === 0) this.lastUsedAt = performance.now();
    if (!sent.recalled) sent.call.answer(outcome);
  }

  /** The process says that this user crowds out the others. It is left to that user, or given up. */
  #blame(user: string | undefined): void {
    if (user === undefined) return;
    this.#owner?.suspect(user);
    this.#blamed ??= user;
    if (this.user !== undefined || this.retired) return;
    if (this.inFlight.othersThan(user).length > 0) this.retired = true;
    else this.user = user;
  }

  /**
   * These calls were told to end and have not. They are answered now. The process is killed too, unless it is
   * only busy with another call, which has a deadline of its own.
   */
  #endOverdue(overdue: SentCall[], others: number): void {
    this.#channel.readJournal();
    const { running } = this.inFlight;
    const isBusyWithOther = others > 0 && running !== undefined && !overdue.includes(running);
    const stuck = overdue.filter((sent) => this.inFlight.find(sent.id));
    for (const { call } of stuck) {
      if (call.abortedWith) call.answer(call.abortedWith);
    }
    if (stuck.length === 0 || isBusyWithOther) return;
    // On a crowded machine the process may only be slow to end them, and a kill would cost others their calls.
    const hasHadTime = stuck.some(({ signalledAt = 0 }) => performance.now() - signalledAt > KILL_SHARED_AFTER_MS);
    if (others > 0 && this.inFlight.isShared && !hasHadTime) return;
    if (running) this.#owner?.suspect(running.call.fairnessKey);
    this.kill("another call in it did not end when it was told to");
  }

  /** What a process printed may hold any of its scopes' data. Once it has had a call, only the operator sees that. */
  #explain(detail: string, outOfMemory: boolean): string {
    if (this.inFlight.lastSent === 0) return printable(detail);
    const [how = "", ...printed] = detail.split("\n");
    if (printed.length > 0 && !outOfMemory)
      this.#owner?.program.log("error", `Its process ended: ${printable(detail)}`);
    return how;
  }

  #afterExit({ outOfMemory, evicted, detail }: Exit): void {
    const expected = (evicted || (this.ending && !this.#violated)) && !outOfMemory;
    const reason = this.#ending ?? this.#explain(detail, outOfMemory || evicted);
    this.#ending ??= "it ended";
    // If the journal cannot say which calls had begun, any may have.
    const isCertain = this.#channel.readJournal();
    this.#channel.close();
    this.#released = true;
    clearTimeout(this.#beforeDrops?.timer);
    this.confined.release();

    const { running, isShared, size, lastBegun, firstScope } = this.inFlight;
    const lastUser = running?.call.fairnessKey ?? (isShared || size === 0 ? undefined : firstScope?.fairnessKey);
    const began = lastBegun > 0;
    const suspect = expected || !began ? undefined : lastUser;
    const death: Death = { outOfMemory, evicted, expected, reason, began, answered: this.#answered, suspect };
    death.isForgotten = this.#plan?.isForgotten?.();
    if (suspect !== undefined) this.#owner?.suspect(suspect);
    for (const sent of [...this.inFlight.all()].reverse()) {
      const { call } = sent;
      if (sent.recalled || !this.#owner) continue;
      // Among several users, the code that ran last need not be at fault. So a suspect too runs again, alone.
      const isWaiting = isCertain && !this.inFlight.hasBegun(sent);
      if (isWaiting || ((isShared || evicted) && call.restart())) {
        if (evicted && !isWaiting && !isShared) call.outgrewBytes = this.confined.growthBytes();
        sent.recalled = isWaiting ? "waiting" : "begun";
        this.#owner.takeBack(call);
      } else {
        const atFault = (sent === running || size === 1) && (this.#blamed ?? call.fairnessKey) === call.fairnessKey;
        call.answer(this.#plan?.failure?.() ?? errorFor(death, this.#owner.program, atFault));
      }
    }
    this.#owner?.ended(this, death);
  }
}
