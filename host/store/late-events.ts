import { messageOf } from "../../src/errors.ts";
import type { Database } from "./database.ts";
import type { Events, NewEvent } from "./events.ts";
import { causeOf } from "./failure.ts";

const RETRY_MS = 50;
/** Past this many, calls wait for the lock after all, so that memory stays bounded. */
const MAX_WAITING = 10_000;

/** Events that calls make in passing. Writing them waits neither for the disk nor for another process's lock. */
export class LateEvents {
  readonly #db: Database;
  readonly #events: Events;
  #waiting: NewEvent[] = [];
  #timer: NodeJS.Timeout | undefined;

  constructor(db: Database, events: Events) {
    this.#db = db;
    this.#events = events;
  }

  /** They are written at once, unless another process is writing. */
  append(events: NewEvent[]): void {
    this.#waiting.push(...events);
    if (this.#waiting.length > MAX_WAITING) this.flush();
    else if (!this.#timer) this.#attempt();
  }

  /** Waits for the lock. What cannot be written even so is dropped, with a warning. */
  flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    try {
      if (this.#waiting.length > 0) this.#db.transaction(this.#write);
    } catch (error) {
      process.emitWarning(`${this.#waiting.length} events could not be logged: ${messageOf(error)}`, "GloveboxWarning");
    }
    this.#waiting = [];
  }

  readonly #attempt = (): void => {
    this.#timer = undefined;
    try {
      this.#db.hastyTransaction(this.#write);
      this.#waiting = [];
    } catch (error) {
      const isBusy = causeOf(Object(error).cause) === "SQLITE_BUSY";
      // The timer keeps Node alive, so that an application that ends without `close()` loses none.
      if (isBusy) this.#timer = setTimeout(this.#attempt, RETRY_MS);
      else this.flush();
    }
  };

  readonly #write = (): void => {
    for (const event of this.#waiting) this.#events.append(event);
  };
}
