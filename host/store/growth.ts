import { GloveboxError } from "../../src/errors.ts";
import type { Scope } from "../../src/values/scope.ts";

export interface Claim {
  /** The most that the write can add. */
  bytes: number;
  /** Statements on one database share a bound on its size, and so one claim. */
  file?: string;
  /** The connection that makes the statement. */
  by?: object;
  /** It holds a lock that a running statement may wait for, so it stays behind no other. */
  isUrgent?: boolean;
  /** Both end only the wait. `deadline` is by `performance.now()`. */
  signal?: AbortSignal | undefined;
  deadline?: number | undefined;
}

interface Writes {
  running: Set<Claim>;
  waiting: Map<Claim, () => void>;
}

/**
 * A statement is told how far its file may grow, and only afterwards says how far it did. So writes that could
 * together take more than their user has left run one after another.
 */
export class Growth {
  readonly #room: (scope: Scope) => number;
  readonly #users = new Map<string, Writes>();
  /** For each database, the connections that have a transaction open on it. */
  readonly #transactions = new Map<string, Set<object>>();

  constructor(room: (scope: Scope) => number) {
    this.#room = room;
  }

  /** `write` checks the room itself, and has counted what it took by the time it settles. */
  async during<T>(scope: Scope, claim: Claim, write: () => T | Promise<T>): Promise<T> {
    if (!scope.userId) return write();
    const writes = this.#users.get(scope.userId) ?? { running: new Set(), waiting: new Map() };
    this.#users.set(scope.userId, writes);
    try {
      if ((claim.isUrgent || writes.waiting.size === 0) && this.#fits(scope, writes, claim)) writes.running.add(claim);
      else await wait(writes, claim);
      return await write();
    } finally {
      writes.running.delete(claim);
      this.#admit(scope, writes);
      if (writes.running.size === 0 && this.#users.get(scope.userId) === writes) this.#users.delete(scope.userId);
    }
  }

  /** Note the opening inside the `during` of its statement, whose end lets in those who wait. */
  noteTransaction(file: string, by: object, isOpen: boolean): void {
    const open = this.#transactions.get(file) ?? new Set();
    if (isOpen) open.add(by);
    else open.delete(by);
    if (open.size > 0) this.#transactions.set(file, open);
    else this.#transactions.delete(file);
  }

  /** It may be waiting for another's transaction, which may in turn await any other write. So it holds up none. */
  #mayBeBlocked({ file, by }: Claim): boolean {
    return file !== undefined && [...(this.#transactions.get(file) ?? [])].some((holder) => holder !== by);
  }

  #admit(scope: Scope, writes: Writes): void {
    let isBlocked = false;
    for (const [claim, enter] of writes.waiting) {
      if ((claim.isUrgent || !isBlocked) && this.#fits(scope, writes, claim)) enter();
      else isBlocked = true;
    }
  }

  #fits(scope: Scope, { running }: Writes, claim: Claim): boolean {
    const ahead = [...running].filter((each) => !this.#mayBeBlocked(each));
    const claimed = new Map(ahead.map((each) => [each.file ?? each, each.bytes]));
    if (claimed.size === 0 || claimed.has(claim.file ?? claim)) return true;
    try {
      return [...claimed.values()].reduce((sum, bytes) => sum + bytes, claim.bytes) <= this.#room(scope);
    } catch {
      // The store has failed, which the write finds out in its turn.
      return false;
    }
  }
}

function wait({ running, waiting }: Writes, claim: Claim): Promise<void> {
  const { signal, deadline } = claim;
  return new Promise((resolve, reject) => {
    const stopWaiting = () => {
      waiting.delete(claim);
      clearTimeout(timer);
      signal?.removeEventListener("abort", cancel);
    };
    const leave = (code: "CANCELLED" | "TIMEOUT", what: string) => {
      stopWaiting();
      reject(new GloveboxError(code, `${what} while it waited for this user's other writes, near limits.userBytes.`));
    };
    const cancel = () => leave("CANCELLED", "It was cancelled");
    const timer = deadline && setTimeout(leave, deadline - performance.now(), "TIMEOUT", "Its deadline passed");
    waiting.set(claim, () => {
      stopWaiting();
      running.add(claim);
      resolve();
    });
    signal?.addEventListener("abort", cancel);
    if (signal?.aborted) cancel();
  });
}
