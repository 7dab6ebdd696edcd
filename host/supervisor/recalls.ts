import { ProtocolError } from "../../src/protocol/frames.ts";
import { CANCEL } from "../../src/protocol/messages.ts";
import type { Walled } from "../jail/index.ts";
import { BlockWatch } from "./blocking.ts";
import type { Call } from "./call.ts";
import type { Wire } from "./channel.ts";
import type { InFlightCalls, SentCall } from "./in-flight.ts";

/** A call that has waited this long in a process without beginning is taken back. */
const STALL_MS = 50;
/** With no call ahead of it, the process is probably only waiting for a core, as any other would. */
const UNBLOCKED_STALL_MS = 1_000;
/** A block that holds up no begun call may be an instance's start, so it takes this long to count against its user. */
const HARMLESS_BLOCK_MS = 1_000;

export interface RecallListener {
  /** A call that has to run elsewhere. */
  takeBack(call: Call): void;
  /** This user's later calls must not share a process with others'. */
  suspect(user: string): void;
  /** There may be calls to place, or room for more. */
  freed(): void;
}

/** Takes calls back from one process while other code holds them up there. */
export class Recalls {
  /** Set while one call's code keeps others from beginning: whose call that is, if known, and since when. */
  stall: { fairnessKey: string | undefined; at: number; cpuMs: number } | undefined;
  readonly #channel: Wire;
  readonly #confined: Walled;
  readonly #inFlight: InFlightCalls;
  readonly #listener: RecallListener;
  readonly #blocks: BlockWatch;
  #fence = 0;
  #recalledUpTo = 0;
  #isBlocked = false;

  constructor(channel: Wire, confined: Walled, inFlight: InFlightCalls, listener: RecallListener) {
    this.#channel = channel;
    this.#confined = confined;
    this.#inFlight = inFlight;
    this.#listener = listener;
    this.#blocks = new BlockWatch(channel, confined, inFlight);
  }

  tick(now: number): void {
    const inFlight = this.#inFlight;
    const waiting = inFlight.oldestWaiting;
    if (waiting && now - waiting.sentAt > STALL_MS) this.#recallIfStalled(now);
    if (inFlight.isShared && (inFlight.size > 1 || this.#blocks.isWaiting)) this.#rescueIfBlocked(now);
  }

  ponged(): void {
    this.#blocks.answered();
    this.#isBlocked = false;
  }

  caughtUp(): void {
    // Calls that were taken back are still to be declined, and until then the process is behind.
    if (this.#inFlight.lastBegun >= this.#fence && !this.#isBlocked) this.stall = undefined;
  }

  declined(sent: SentCall): void {
    if (sent.id > this.#fence || sent.active) throw new ProtocolError("a call declined without cause");
    this.#inFlight.remove(sent);
    if (!sent.recalled) this.#listener.takeBack(sent.call);
  }

  /** Takes back every call that has not begun. If the journal cannot be read just now, the next tick tries again. */
  recallWaiting(): void {
    const inFlight = this.#inFlight;
    if (this.stall && this.#recalledUpTo === inFlight.lastSent) return;
    this.#fence = inFlight.lastSent;
    this.#channel.fence(this.#fence);
    this.stall ??= { fairnessKey: undefined, at: performance.now(), cpuMs: this.#confined.cpuMs() ?? 0 };
    if (!this.#channel.readJournal()) return;
    this.#recalledUpTo = this.#fence;
    this.stall.fairnessKey = inFlight.running?.call.fairnessKey;
    // Newest first, since each goes to the front of its queue.
    for (const sent of [...inFlight.all()].reverse()) {
      if (inFlight.hasBegun(sent) || sent.recalled) continue;
      sent.recalled = "waiting";
      this.#listener.takeBack(sent.call);
    }
    this.#listener.freed();
  }

  #recallIfStalled(now: number): void {
    this.#channel.readJournal();
    const { size, backlog, oldestWaiting } = this.#inFlight;
    if (oldestWaiting && (size > backlog || now - oldestWaiting.sentAt > UNBLOCKED_STALL_MS)) this.recallWaiting();
  }

  /** Moves other users' calls away from one that does not yield. That one runs on, as it may only be slow. */
  #rescueIfBlocked(now: number): void {
    const blockedMs = this.#blocks.check(now);
    if (blockedMs === 0) return;
    const inFlight = this.#inFlight;
    const user = inFlight.running?.call.fairnessKey;
    this.#isBlocked = true;
    this.recallWaiting();
    const held = inFlight.othersThan(user).filter((sent) => inFlight.hasBegun(sent));
    if (user !== undefined && (held.length > 0 || blockedMs > HARMLESS_BLOCK_MS)) this.#listener.suspect(user);
    for (const sent of held.reverse()) {
      if (!sent.call.restart()) continue;
      sent.recalled = "begun";
      this.#channel.send([CANCEL, sent.id, "CANCELLED"]);
      this.#listener.takeBack(sent.call);
    }
  }
}
