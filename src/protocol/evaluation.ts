// `ctx.evaluation`, as the sandbox and the testing kit both make it.
import type { Artifact, EvaluationContext } from "../sdk/context.ts";
import { type RowCounts, type Rows, selectRows } from "../values/holdout.ts";
import type { JsonObject } from "../values/json.ts";

/** What the kernel tells an evaluator, beside its targets. */
export interface EvaluationFacts {
  id: string;
  capability: string;
  inputs: JsonObject;
  rows: Rows;
  holdout: number;
}

const NO_CANDIDATES = "Candidates run only behind the walls. Test this evaluator with sandboxed().";
const COUNTS = new WeakMap<EvaluationContext, RowCounts>();

export function evaluationContext(
  { holdout, ...facts }: EvaluationFacts,
  targets: Record<string, Artifact>,
  candidate: EvaluationContext["candidate"] = () => Promise.reject(new Error(NO_CANDIDATES)),
): EvaluationContext {
  const evaluation: EvaluationContext = {
    ...facts,
    targets,
    candidate,
    select(ids, heldBack) {
      const { selected, counts } = selectRows(ids, evaluation.rows, holdout, heldBack);
      COUNTS.set(evaluation, counts);
      return selected;
    },
  };
  return evaluation;
}

/** Those of the last `select`, or `null` if the evaluator never called it. */
export function rowCounts(evaluation: EvaluationContext): RowCounts | null {
  return COUNTS.get(evaluation) ?? null;
}

/** Runs a check on all rows, and then on each side that will be scored by itself. Gives the counts of all rows. */
export async function forEachSide(evaluation: EvaluationContext, check: () => unknown): Promise<RowCounts | null> {
  const sides: Rows[] = evaluation.rows === "all" ? ["all"] : ["all", "feedback", "held_back"];
  let all: number | undefined;
  for (const rows of sides) {
    Object.assign(evaluation, { rows });
    await check();
    all ??= rowCounts(evaluation)?.[0];
  }
  return all === undefined ? null : [all, rowCounts(evaluation)?.[1] ?? 0];
}
