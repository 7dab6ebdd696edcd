// What `forget` and `prune` do in the maintenance process.
import type { Artifacts } from "./artifacts.ts";
import type { Content } from "./content.ts";
import type { Database } from "./database.ts";
import type { Events } from "./events.ts";
import { mayBeFull } from "./failure.ts";
import type { Part } from "./part.ts";
import type { Runs } from "./runs.ts";
import { scrub } from "./scrub.ts";
import { letOthersWrite } from "./write-queue.ts";

/** How long one transaction goes on taking steps. */
const TURN_MS = 50;

export interface Erased {
  runs: number;
  artifacts: number;
  bytes: number;
}

interface Erasable {
  content: Content;
  artifacts: Artifacts;
  events: Events;
  runs: Runs;
}

/** Each step leaves the store sound, so a transaction may end after any. It gives what the step erased. */
type Steps = Generator<Partial<Erased>>;

export class Eraser {
  readonly #db: Database;
  readonly #store: Erasable;
  readonly #parts: Part[];
  readonly #erased = { runs: 0, artifacts: 0 };

  constructor(db: Database, store: Erasable, parts: Part[]) {
    this.#db = db;
    this.#store = store;
    this.#parts = parts;
  }

  forget(userId: string): Promise<void> {
    return this.#evenIfFull(async (isFull) => {
      await this.#take(this.#forgetting(userId), isFull);
      await scrub(this.#db);
    });
  }

  async prune(before: number): Promise<Erased> {
    const { content, runs } = this.#store;
    await content.collect();
    await this.#evenIfFull(async (isFull) => {
      await this.#take(this.#pruning(runs.endedBefore(before), before), isFull);
      // Free pages are used again. Giving them back holds the lock for as long as it takes to copy all that stays.
      if (!isFull && this.#db.isMostlyFree) await this.#db.vacuum();
      await scrub(this.#db);
    });
    return { ...this.#erased, bytes: content.freedBytes };
  }

  *#forgetting(userId: string): Steps {
    yield* this.#store.artifacts.removeInSteps("user_id", userId);
    yield* this.#store.events.eraseInSteps("user_id", userId);
    for (const part of this.#parts) part.forget?.(userId);
  }

  *#pruning(runIds: string[], before: number): Steps {
    for (const runId of runIds) {
      yield* this.#store.artifacts.removeInSteps("run_id", runId);
      yield* this.#store.events.eraseInSteps("run_id", runId);
      for (const part of this.#parts) part.eraseRun?.(runId);
      yield { runs: 1 };
    }
    for (const part of this.#parts) part.prune?.(before);
    yield* this.#store.artifacts.pruneInSteps(before);
    yield* this.#store.events.pruneInSteps(before);
  }

  /** On a full disk each step is a transaction, so that the log stays short and files go as soon as they can. */
  async #take(steps: Steps, isFull: boolean): Promise<void> {
    for (let isDone = false; !isDone; ) {
      const taken = await this.#db.write(() => {
        const until = performance.now() + (isFull ? 0 : TURN_MS);
        const results = [steps.next()];
        while (!results.at(-1)?.done && performance.now() < until) results.push(steps.next());
        return results;
      });
      for (const { done, value } of taken) {
        isDone = done === true;
        this.#erased.runs += value?.runs ?? 0;
        this.#erased.artifacts += value?.artifacts ?? 0;
      }
      await this.#store.content.settle();
      if (isFull) await this.#db.log.empty();
      if (!isDone) await letOthersWrite();
    }
  }

  async #evenIfFull(erase: (isFull: boolean) => Promise<void>): Promise<void> {
    const { reserve, log } = this.#db;
    try {
      await erase(false);
    } catch (error) {
      if (!mayBeFull(error)) throw error;
      reserve.release();
      await log.empty();
      await erase(true);
    } finally {
      try {
        reserve.fill(0, 0);
      } catch {
        // A later write fills it, once there is room.
      }
    }
  }
}
