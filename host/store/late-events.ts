import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../src/errors.ts";
import type { Database } from "./database.ts";
import type { Events, NewEvent } from "./events.ts";

/** Past this many, events are dropped, with a warning, so that memory stays bounded while the store is held. */
const MAX_WAITING = 100_000;
/** Writing more at once would hold up the event loop. */
const EVENTS_PER_WRITE = 250;
const DRAIN_MS = 2000;

/** Events that calls make in passing. Writing them waits neither for the disk nor for another process's lock. */
export class LateEvents {
  readonly #db: Database;
  readonly #events: Events;
  readonly #waiting: NewEvent[] = [];
  #dropped = 0;
  #writing: Promise<void> | undefined;

  constructor(db: Database, events: Events) {
    this.#db = db;
    this.#events = events;
  }

  /** They are written at once, unless another process is writing. */
  append(events: NewEvent[]): void {
    if (this.#waiting.length >= MAX_WAITING) this.#dropped += events.length;
    else this.#waiting.push(...events);
    if (this.#writing) return;
    try {
      if (this.#db.tryWrite(this.#writeSome, true) && this.#waiting.length === 0) return;
    } catch (error) {
      this.#drop(events.length, error);
      return;
    }
    this.#writing = this.#writeAll();
  }

  /** Settles once all that waits is written, or dropped with a warning. */
  async flush(): Promise<void> {
    await this.#writing;
  }

  /** As `flush`, for a reader: it outlasts a checkpoint, but does not wait for a store that is held. */
  async drain(): Promise<void> {
    if (this.#writing) await Promise.race([this.#writing, sleep(DRAIN_MS, undefined, { ref: false })]);
  }

  async #writeAll(): Promise<void> {
    while (this.#waiting.length > 0) {
      await setImmediate();
      let taken = 0;
      const work = () => {
        taken = Math.min(this.#waiting.length, EVENTS_PER_WRITE);
        this.#writeSome();
      };
      await this.#db.write(work, { unsynced: true }).catch((error) => this.#drop(taken + this.#waiting.length, error));
    }
    if (this.#dropped > 0) this.#drop(0, "another process kept the store locked for too long.");
    this.#writing = undefined;
  }

  readonly #writeSome = (): void => {
    for (const event of this.#waiting.splice(0, EVENTS_PER_WRITE)) {
      if (!event.userId || !this.#events.isForgotten(event.userId)) this.#events.append(event);
    }
  };

  #drop(count: number, why: unknown): void {
    process.emitWarning(`${count + this.#dropped} events could not be logged: ${messageOf(why)}`, "GloveboxWarning");
    this.#waiting.length = 0;
    this.#dropped = 0;
  }
}
