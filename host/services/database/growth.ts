import type { Limits } from "../../../src/limits.ts";
import type { Usage } from "../../store/usage.ts";
import type { CallContext } from "../context.ts";

/**
 * A statement is told how far its file may grow, and only afterwards says how far it did. So statements that could
 * together take more than their user has left run one after another.
 */
export class Growth {
  readonly #usage: Usage;
  readonly #limits: Limits;
  readonly #users = new Map<string, { running: number; waiting: Set<() => void> }>();

  constructor(usage: Usage, limits: Limits) {
    this.#usage = usage;
    this.#limits = limits;
  }

  /** Gives the function to call once the statement's growth has been counted. */
  async admit({ scope, signal }: CallContext): Promise<() => void> {
    const user = this.#users.get(scope.fairnessKey) ?? { running: 0, waiting: new Set() };
    this.#users.set(scope.fairnessKey, user);
    const fits = () => user.running === 0 || this.#usage.room(scope) >= (user.running + 1) * this.#limits.databaseBytes;
    await new Promise<void>((resolve, reject) => {
      const leave = () => user.waiting.delete(enter) && reject(signal.reason);
      const enter = () => {
        signal.removeEventListener("abort", leave);
        user.waiting.delete(enter);
        user.running++;
        resolve();
      };
      if (user.waiting.size === 0 && fits()) return enter();
      user.waiting.add(enter);
      signal.addEventListener("abort", leave, { once: true });
      if (signal.aborted) leave();
    });
    return () => {
      user.running--;
      for (const enter of user.waiting) {
        if (!fits()) break;
        enter();
      }
      if (user.running === 0) this.#users.delete(scope.fairnessKey);
    };
  }
}
