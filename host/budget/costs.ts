// What a step costs. The kernel's own counts come first, and a plugin's word can only add to them.
import { COUNTS_AS, REPORTED_USAGE } from "../../src/formats/capability.ts";
import type { Capability, Manifest } from "../../src/formats/manifest.ts";
import type { Amounts, Claim, RunBudget } from "./run-budget.ts";

/** No plugin's word counts for these. */
const KERNELS_OWN = ["wall_seconds", "actions", "evaluations"];

/** Beside the plugins' `usage` names. */
export const BUDGET_NAMES = [...KERNELS_OWN, ...REPORTED_USAGE];

/** A candidate wrote its own manifest, so it is one experiment whatever that says. */
export const CANDIDATE_COUNTS: Amounts = { actions: 1, experiment: 1 };

/** What one call costs by its manifest alone. */
export function countsOf({ costPerCallUsd }: Manifest, capability: Capability): Amounts {
  return {
    actions: 1,
    ...(capability.countsAs && { [capability.countsAs]: 1 }),
    ...(costPerCallUsd && { cost_usd: costPerCallUsd }),
  };
}

/** The kernel's counts, raised to what the plugin says. */
export function atLeast(counts: Amounts, said: Amounts): Amounts {
  const amounts = new Map(Object.entries(counts));
  for (const [name, amount] of Object.entries(said)) {
    const isCountedOnce = amounts.has(name) && (COUNTS_AS as readonly string[]).includes(name);
    if (!isCountedOnce && !KERNELS_OWN.includes(name)) amounts.set(name, Math.max(amounts.get(name) ?? 0, amount));
  }
  return Object.fromEntries(amounts);
}

/** Plugins choose the names, so only this many are added up. */
const MAX_NAMES = 1_000;

export function sumOf(first: Amounts, second: Amounts): Amounts {
  const sum = new Map(Object.entries(first));
  for (const [name, amount] of Object.entries(second)) {
    if (sum.has(name) || sum.size < MAX_NAMES) sum.set(name, Math.min((sum.get(name) ?? 0) + amount, Number.MAX_VALUE));
  }
  return Object.fromEntries(sum);
}

/** A result's usage. Where the kernel has counted for itself, the plugin's word does not matter. */
export function overruled(said: Amounts, counted: Amounts): Amounts {
  const { reported_llm_tokens: _, ...rest } = said;
  return { ...(counted.llm_tokens === undefined ? said : rest), ...counted };
}

/** A step's usage as a budget takes it. Tokens that the plugin spent on a model of its own count too. */
export function forBudget(usage: Amounts): Amounts {
  const { llm_tokens: counted, reported_llm_tokens: reported } = usage;
  return counted === undefined && reported !== undefined ? { ...usage, llm_tokens: reported } : usage;
}

export function claimOf(manifest: Manifest, capability: Capability, estimate: Amounts, budget: RunBudget): Claim {
  const asksModel = manifest.permissions.includes("llm_call");
  const isOpen = (name: string) => budget.limits(name) && !Object.hasOwn(estimate, name);
  const needed = [...capability.usage, ...(asksModel ? ["llm_tokens"] : [])].filter(isOpen);
  const counts = countsOf(manifest, capability);
  const isSilent = Object.keys(estimate).length === 0;
  const possible = [
    ...(isSilent ? ["training_samples"] : []),
    ...(asksModel || (isSilent && !counts.cost_usd) ? ["cost_usd"] : []),
  ];
  const { wall_seconds: seconds } = estimate;
  return {
    amounts: { ...atLeast(counts, estimate), ...(seconds && { wall_seconds: seconds }) },
    unbounded: [...needed, ...possible.filter(isOpen)],
    needed,
  };
}
