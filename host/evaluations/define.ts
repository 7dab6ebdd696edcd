import { GloveboxError } from "../../src/errors.ts";
import type { Best } from "../../src/formats/contract.ts";
import type { Capability } from "../../src/formats/manifest.ts";
import { type Checked, canonical, compileInputs } from "../../src/formats/schema.ts";
import { listOf, quote } from "../../src/formats/wording.ts";
import { DEFAULT_HOLDOUT, type RowCounts } from "../../src/values/holdout.ts";
import type { JsonObject } from "../../src/values/json.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { requireTrust } from "../authority/guard.ts";
import { serializeBundle } from "../packages/index.ts";
import type { Route } from "../registry/plugin.ts";
import {
  type ContentRef,
  type Evaluation,
  type EvaluationKey,
  type EvaluationRules,
  recordOf,
} from "../store/index.ts";
import { randomId, sha256 } from "../store/part.ts";
import type { SealedCalls } from "./sealed.ts";

export interface EvaluationDraft extends EvaluationKey, Omit<EvaluationRules, "holdout"> {
  evaluator: Route;
  /** They become private artifacts. */
  targets: Record<string, { name: string; content: ContentRef; unscopedParents?: string[] }>;
  inputs: unknown;
  /** Name → id. */
  artifacts: Record<string, string>;
  /** Absent: half, where the evaluator can hold rows back. */
  holdout?: number | undefined;
}

const TARGET = { type: "dataset", visibility: "evaluator_private" } as const;

/** Checks the inputs that an evaluation fixes. The kernel adds `evaluation_id` itself. */
export async function checkFixedInputs(evaluator: Route, inputs: unknown): Promise<Checked> {
  const { inputSchema, jsonSchema } = evaluator.capability;
  const checked = compileInputs(jsonSchema ? undefined : inputSchema.filter(({ name }) => name !== "evaluation_id"))(
    inputs,
  );
  return jsonSchema && "value" in checked ? evaluator.checkSchema(checked.value) : checked;
}

/** Why the evaluator cannot hold back that share, if it cannot. */
export function holdoutFault({ id, holdout }: Capability, share = 0): string | undefined {
  if (share === 0 || holdout) return undefined;
  return `${id} scores every row, since its manifest does not declare holdout: true. Set holdout to 0, or leave it out.`;
}

/** Why that goal is a slip, if it is. `min` never is, since an evaluator need not declare `lower_is_better`. */
export function goalFault({ lowerIsBetter }: Capability, best: Best | undefined): string | undefined {
  if (best?.goal !== "max" || !lowerIsBetter?.includes(best.metric)) return undefined;
  return `is max, but a lower ${best.metric} is better, so the worst attempt would count. Use min.`;
}

/** Stores an evaluation with its evaluator's code and settings, so that nothing later changes the marking. */
export async function defineEvaluation(
  sealed: SealedCalls,
  draft: EvaluationDraft,
  areTargetsChecked = false,
): Promise<Evaluation> {
  const { store } = sealed.environment;
  const { id, runId, evaluator, targets, artifacts, maxCalls, per, significantDigits, best, closesAt } = draft;
  const { capability } = evaluator;
  if (evaluator.kind !== "evaluation")
    throw invalid(`${capability.id} is not an evaluator: its plugin's type must be evaluator.`);
  const { authority, bundle, producer, settings } = await evaluator.plugin.prepare();
  requireTrust(authority, "see an evaluation's targets");
  const inputs = await fixedInputs(draft);

  const defaultHoldout = store.evaluations.find(draft)?.defaultHoldout ?? (capability.holdout ? DEFAULT_HOLDOUT : 0);
  const { holdout = defaultHoldout } = draft;
  const fingerprint = fingerprintOf(draft, holdout === defaultHoldout ? undefined : holdout);
  const existing = store.evaluations.findSame(draft, fingerprint);
  if (existing) return existing;

  const fault = holdoutFault(capability, holdout);
  if (fault) throw invalid(fault);
  if (best && !capability.metrics.includes(best.metric)) {
    const problem = `best.metric is ${quote(best.metric)}, which ${capability.id} does not produce`;
    throw invalid(`${problem}. Use one of ${listOf(capability.metrics)}.`);
  }
  const slip = goalFault(capability, best);
  if (slip) throw invalid(`best.goal ${slip}`);
  if (closesAt !== undefined && closesAt <= Date.now()) {
    throw invalid(`closesAt is ${new Date(closesAt).toISOString()}, which has passed. Give a later time.`);
  }
  const split = areTargetsChecked ? undefined : await checkTargets(sealed, { ...draft, holdout });

  return store.content.withStaged(serializeBundle(bundle), async (code) => {
    const define = () => {
      const drafts = Object.values(targets).map((target) => ({ ...target, ...TARGET }));
      const stored = store.artifacts.add(drafts, scopeOf({ runId }));
      const { timeoutMs, memoryMb, custom: config } = settings;
      return {
        ...{ evaluator: capability.id, plugin: producer, bundle: code, config, limits: { timeoutMs, memoryMb } },
        ...{ inputs, artifacts, maxCalls, per, significantDigits, holdout, defaultHoldout, best, closesAt, split },
        unjailed: authority.given.unjailed,
        trustedAsOf: store.revocations.latest(),
        lowerIsBetter: capability.lowerIsBetter ?? [],
        targets: Object.fromEntries(Object.keys(targets).map((key, index) => [key, stored[index]?.id as string])),
      };
    };
    return await store.write(() => {
      const evaluation = store.evaluations.create({ id, runId }, fingerprint, define);
      store.usage.requireTenantRoom();
      return evaluation;
    });
  });
}

type TargetCheck = Pick<EvaluationDraft, "id" | "runId" | "evaluator" | "targets" | "inputs" | "holdout">;

/** Runs the evaluator's `checkTargets`. What it throws may quote the targets, and is for the operator alone. */
export async function checkTargets(
  sealed: SealedCalls,
  draft: TargetCheck,
  signal?: AbortSignal,
): Promise<Evaluation["split"]> {
  const { id, runId, evaluator, holdout = 0 } = draft;
  const { capability } = evaluator;
  const records = Object.entries(draft.targets).map(([key, file]) => [
    key,
    recordOf(randomId(), { ...file, ...TARGET }),
  ]);
  const rows = holdout > 0 ? "feedback" : "all";
  const facts = { id, capability: capability.id, inputs: await fixedInputs(draft), rows, holdout } as const;
  const call = { plugin: await evaluator.plugin.prepare(), capability, inputs: {}, scope: scopeOf({ runId }), signal };
  const evaluation = { ...facts, targets: Object.fromEntries(records) };
  return sealed.run({ ...call, operation: "checkTargets", facts: { evaluation } }, ({ error, value }) => {
    if (error?.code === "PLUGIN_THREW")
      throw invalid(`${capability.id} refuses the targets of ${id}. ${error.message}`);
    if (error) throw new GloveboxError(error.code, `${capability.id} could not check the targets: ${error.message}`);
    const [rows, rowsHeldBack] = (value as RowCounts | null) ?? [];
    return rows === undefined || rowsHeldBack === undefined ? undefined : { rows, rowsHeldBack };
  });
}

async function fixedInputs({ evaluator, inputs }: TargetCheck): Promise<JsonObject> {
  const checked = await checkFixedInputs(evaluator, inputs);
  if ("faults" in checked) throw invalid(checked.faults.join("\n"));
  return JSON.parse(JSON.stringify(checked.value));
}

/** Of what was asked for. Not the evaluator's digest or defaults, so that asking again after an upgrade finds the old one. */
function fingerprintOf(draft: EvaluationDraft, holdout: number | undefined): string {
  const { evaluator, targets, inputs, artifacts, maxCalls, per, significantDigits, best, closesAt } = draft;
  const hashes = Object.entries(targets).map(([key, { name, content }]) => [key, name, content.sha256]);
  const which = [evaluator.plugin.manifest.id, evaluator.capability.id, hashes.sort(), inputs, artifacts];
  const optional = Object.entries({ holdout, best, closesAt }).filter(([, value]) => value !== undefined);
  const asked = [...which, maxCalls, per, significantDigits, ...optional];
  return sha256(canonical(asked));
}

function invalid(message: string): GloveboxError {
  return new GloveboxError("INVALID_INPUT", message);
}
