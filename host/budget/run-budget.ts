import { GloveboxError } from "../../src/errors.ts";

export type Amounts = Record<string, number>;

/** What a step asks for before it starts. */
export interface Claim {
  amounts: Amounts;
  /** Names that it may use, and nobody knows how much. It holds all that is left of them, and so runs alone. */
  unbounded: string[];
  /** Those of `unbounded` that it is sure to use, so that it cannot start with none left. */
  needed: string[];
}

/** What a call needs of its run's budget. It is charged for what the kernel counts, as that happens. */
export interface Budget {
  charge(name: string, amount: number): void;
  limits(name: string): boolean;
  /** Throws `BUDGET_EXCEEDED` if nothing of that name is left. */
  requireLeft(name: string): void;
}

/** For `start()`, which comes before any budget. It has no `ctx.llm`, so only a process that has escaped would ask. */
export const NO_SPENDING: Budget = {
  charge() {},
  limits: () => false,
  requireLeft() {
    throw new GloveboxError("PERMISSION_DENIED", "start() may not use the model.");
  },
};

const MAX_NAMES = 1_000;

// Three tenths must fit a budget of 0.3.
const exact = (amount: number): number => Number(Math.min(amount, 1e300).toPrecision(14));

/** One run's budget: what is spent, and what the steps in flight have reserved. */
export class RunBudget implements Budget {
  readonly #limits: Map<string, number>;
  readonly #spent: Map<string, number>;
  readonly #claims = new Set<Claim>();
  readonly #startedAt: number;
  #waiting: (() => void)[] = [];

  constructor(limits: Amounts, spent: Amounts) {
    this.#limits = new Map(Object.entries(limits));
    this.#spent = new Map(Object.entries(spent));
    this.#startedAt = performance.now() - (spent.wall_seconds ?? 0) * 1000;
  }

  get usage(): Amounts {
    return { ...Object.fromEntries(this.#spent), wall_seconds: this.#spentOf("wall_seconds") };
  }

  /** For each name that has a limit. */
  get left(): Amounts {
    return Object.fromEntries([...this.#limits.keys()].map((name) => [name, this.leftOf(name)]));
  }

  get isLimited(): boolean {
    return this.#limits.size > 0;
  }

  limits(name: string): boolean {
    return this.#limits.has(name);
  }

  leftOf(name: string): number {
    const limit = this.#limits.get(name);
    return limit === undefined ? Number.POSITIVE_INFINITY : Math.max(0, exact(limit - this.#spentOf(name)));
  }

  requireLeft(name: string): void {
    if (this.leftOf(name) === 0) throw this.exceeded(name, "none is left");
  }

  /** Waits while others' reservations are in the way. Throws if the claim cannot fit even without them. */
  async reserve(claim: Claim): Promise<void> {
    for (;;) {
      for (const name of ["wall_seconds", ...claim.needed]) this.requireLeft(name);
      for (const [name, amount] of Object.entries(claim.amounts)) {
        if (amount === 0 || this.#fits(name, amount)) continue;
        throw this.exceeded(name, `this step needs ${amount} with ${this.leftOf(name)} left`);
      }
      if (!this.#isBlocked(claim)) break;
      await new Promise<void>((resolve) => this.#waiting.push(resolve));
    }
    this.#claims.add(claim);
  }

  /** Charge what the step used first. */
  release(claim: Claim): void {
    this.#claims.delete(claim);
    for (const wake of this.#waiting.splice(0)) wake();
  }

  charge(name: string, amount: number): void {
    // Plugins choose the names, and all are stored again after each step.
    if (this.#spent.size >= MAX_NAMES && !this.#spent.has(name) && !this.limits(name)) return;
    if (amount > 0 && name !== "wall_seconds") this.#spent.set(name, exact(this.#spentOf(name) + amount));
  }

  /** The refusal for the first of these names that is past its limit. */
  overdraft(names: string[]): GloveboxError | undefined {
    const name = names.find((each) => !this.#fits(each, 0));
    return name === undefined ? undefined : this.exceeded(name, `the run has used ${this.#spentOf(name)}`);
  }

  exceeded(name: string, clause: string): GloveboxError {
    const problem = `The budget for ${name} is ${this.#limits.get(name)}, and ${clause}`;
    return new GloveboxError("BUDGET_EXCEEDED", `${problem}. Raise budget.${name}, or ask for less work.`);
  }

  #spentOf(name: string): number {
    return name === "wall_seconds"
      ? Math.round(performance.now() - this.#startedAt) / 1000
      : (this.#spent.get(name) ?? 0);
  }

  #fits(name: string, amount: number): boolean {
    return exact(this.#spentOf(name) + amount) <= (this.#limits.get(name) ?? Number.POSITIVE_INFINITY);
  }

  #isBlocked(claim: Claim): boolean {
    const held = ({ amounts, unbounded }: Claim, name: string) =>
      unbounded.includes(name) ? Number.POSITIVE_INFINITY : Object.hasOwn(amounts, name) ? (amounts[name] ?? 0) : 0;
    // Steps side by side share their seconds, so those are not added up.
    return [...this.#limits.keys()].some((name) => {
      if (name === "wall_seconds" || held(claim, name) === 0) return false;
      const others = [...this.#claims].reduce((sum, other) => sum + held(other, name), 0);
      return others > 0 && !this.#fits(name, others + held(claim, name));
    });
  }
}
