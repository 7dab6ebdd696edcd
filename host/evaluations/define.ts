import { createHash } from "node:crypto";
import { GloveboxError } from "../../src/errors.ts";
import type { Capability } from "../../src/formats/manifest.ts";
import { type Checked, canonical, compileInputs } from "../../src/formats/schema.ts";
import type { JsonObject } from "../../src/values/json.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { requireTrust } from "../authority/guard.ts";
import { serializeBundle } from "../packages/index.ts";
import type { Route } from "../registry/route.ts";
import type { ContentRef, Evaluation, EvaluationKey, Store } from "../store/index.ts";

export interface EvaluationDraft extends EvaluationKey {
  evaluator: Route;
  /** They become private artifacts. */
  targets: Record<string, { name: string; content: ContentRef; unscopedParents?: string[] }>;
  inputs: unknown;
  /** Name → id. */
  artifacts: Record<string, string>;
  maxCalls: number;
  per: Evaluation["per"];
  significantDigits: number;
}

/** Checks the inputs that an evaluation fixes. The kernel adds `evaluation_id` itself. */
export function checkFixedInputs({ inputSchema }: Capability, inputs: unknown): Checked {
  return compileInputs(inputSchema.filter(({ name }) => name !== "evaluation_id"))(inputs);
}

/** Stores an evaluation with its evaluator's code and settings, so that nothing later changes the marking. */
export async function defineEvaluation(store: Store, draft: EvaluationDraft): Promise<Evaluation> {
  const { id, runId, evaluator, targets, artifacts, maxCalls, per, significantDigits } = draft;
  const { capability } = evaluator;
  if (!evaluator.isEvaluator) {
    throw new GloveboxError(
      "INVALID_INPUT",
      `${capability.id} is not an evaluator: its plugin's type must be evaluator.`,
    );
  }
  const { authority, bundle, producer, settings } = await evaluator.plugin.prepare();
  requireTrust(authority, "see an evaluation's targets");
  const checked = checkFixedInputs(capability, draft.inputs);
  if ("faults" in checked) throw new GloveboxError("INVALID_INPUT", checked.faults.join("\n"));
  const inputs: JsonObject = JSON.parse(JSON.stringify(checked.value));

  // Not the evaluator's digest or defaults: asking for the same evaluation after an upgrade finds the old one.
  const hashes = Object.entries(targets).map(([key, { name, content }]) => [key, name, content.sha256]);
  const asked = [
    producer.plugin,
    capability.id,
    hashes.sort(),
    draft.inputs,
    artifacts,
    maxCalls,
    per,
    significantDigits,
  ];
  const fingerprint = createHash("sha256").update(canonical(asked)).digest("hex");

  const code = await store.content.stage(serializeBundle(bundle));
  try {
    return store.evaluations.create({ id, runId }, fingerprint, () => {
      const drafts = Object.values(targets).map(
        (target) => ({ ...target, type: "dataset", visibility: "evaluator_private" }) as const,
      );
      const stored = store.artifacts.add(drafts, scopeOf({ runId }));
      return {
        ...{ evaluator: capability.id, plugin: producer, bundle: code, config: settings.custom },
        ...{ inputs, artifacts, maxCalls, per, significantDigits },
        targets: Object.fromEntries(Object.keys(targets).map((key, index) => [key, stored[index]?.id as string])),
      };
    });
  } finally {
    await code.discard();
  }
}
