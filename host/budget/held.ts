// What live calls keep in the application's own memory, where no plugin's memory limit sees it.
import { type Limits, limitExceeded, MiB } from "../../src/limits.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Unprivileged } from "../authority/guard.ts";
import type { Store } from "../store/index.ts";
import { claimant } from "./memory.ts";

/** Each call may hold this much whatever others do, so that ordinary calls never meet the limit. */
const OWN_BYTES = 4 * MiB;

/** An evaluator's call has an eighth of `heldBytes`, which by default holds the largest result. */
const EVALUATION_SHARE = 8;

interface Totals {
  all: number;
  byUser: Map<string, number>;
}

/** Each kernel has one object of limits. */
const TOTALS = new WeakMap<Limits, Totals>();

interface Holder {
  environment: { limits: Limits; store?: Pick<Store, "tenant"> };
  scope: Scope;
  unprivileged?: Unprivileged | undefined;
}

/** One call's parsed values, open streams and requests. */
export class HeldMemory {
  readonly #limits: Limits;
  readonly #user: string;
  readonly #totals: Totals;
  readonly #userBytes: number;
  #bytes = 0;

  constructor({ environment: { limits, store }, scope, unprivileged }: Holder) {
    this.#limits = limits;
    this.#user = claimant(store?.tenant, "", scope.fairnessKey).user as string;
    this.#userBytes = limits.heldBytes / (unprivileged === "evaluation" ? EVALUATION_SHARE : 1);
    if (!TOTALS.has(limits)) TOTALS.set(limits, noTotals());
    // Shared totals would tell others the sizes of an evaluation's private data, and let them make it fail.
    this.#totals = (unprivileged !== "evaluation" && TOTALS.get(limits)) || noTotals();
  }

  /** Throws if there is no room. Gives the function that frees the bytes, as the call's end does too. */
  take(bytes: number): () => void {
    const { all, byUser } = this.#totals;
    const { heldBytes } = this.#limits;
    const more = shared(this.#bytes + bytes) - shared(this.#bytes);
    const isUserFull = (byUser.get(this.#user) ?? 0) + more > this.#userBytes;
    if (more > 0 && (isUserFull || all + more > 2 * heldBytes)) {
      const whose = isUserFull ? "this user's calls" : "the calls of several users";
      const problem = `The kernel holds too much for ${whose}, so finish some streams or requests first`;
      throw limitExceeded(problem, this.#limits, "heldBytes");
    }
    this.#set(this.#bytes + bytes);
    return () => this.#set(Math.max(0, this.#bytes - bytes));
  }

  end(): void {
    this.#set(0);
  }

  #set(bytes: number): void {
    const more = shared(bytes) - shared(this.#bytes);
    this.#bytes = bytes;
    if (more === 0) return;
    const { byUser } = this.#totals;
    const total = (byUser.get(this.#user) ?? 0) + more;
    this.#totals.all += more;
    if (total > 0) byUser.set(this.#user, total);
    else byUser.delete(this.#user);
  }
}

const noTotals = (): Totals => ({ all: 0, byUser: new Map() });
const shared = (bytes: number): number => Math.max(0, bytes - OWN_BYTES);
