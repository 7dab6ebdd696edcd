import { createPublicKey } from "node:crypto";
import { GloveboxError } from "../../src/errors.ts";
import { NO_OPTIONS, type NoOptions, readOptions } from "../../src/formats/options.ts";
import type { JsonObject } from "../../src/values/json.ts";
import { isPerfect } from "../evaluations/disclose.ts";
import type { Receipt } from "../evaluations/receipts/envelope.ts";
import { issueReceipt, type Scored, saltOf, verifyReceipt } from "../evaluations/receipts/statement.ts";
import { attemptOf, readOverview } from "../runs/report.ts";
import { type Attempt, type Evaluation, isClosed } from "../store/index.ts";
import type { Core } from "./core.ts";
import type { Evaluations } from "./evaluations.ts";

/** Signed statements of what was scored, which anyone can check. */
export class Receipts {
  readonly #core: Core;
  readonly #evaluations: Evaluations;

  /** @internal */
  constructor(core: Core, evaluations: Evaluations) {
    this.#core = core;
    this.#evaluations = evaluations;
  }

  /** What checks this data folder's receipts, as PEM. */
  async key(options: NoOptions = {}): Promise<{ publicKey: string }> {
    readOptions(NO_OPTIONS, options, "receipts.key()");
    const key = createPublicKey(await this.#core.store.ownKeys.forReceipts());
    return { publicKey: key.export({ type: "spki", format: "pem" }) as string };
  }

  /** For an evaluation that is closed. */
  async leaderboard(id: string, options: NoOptions = {}): Promise<Receipt> {
    readOptions(NO_OPTIONS, options, "receipts.leaderboard()");
    const { store } = this.#core;
    if (!isClosed(store.evaluations.get({ id }))) {
      const fix = `Close it first: glovebox evaluations close ${id}`;
      throw new GloveboxError("CONFLICT", `The evaluation ${id} is open, so its scores are not final. ${fix}`);
    }
    const entries = await this.#evaluations.leaderboard(id);
    const evaluation = store.evaluations.get({ id });
    const counted = new Map(
      (await store.attempts.counted(evaluation)).map((each) => [each.attempt.userId ?? "", each]),
    );
    const results = entries.flatMap(({ userId, rank, attempts, metrics, final, finalRows = null, error }) => {
      const found = counted.get(userId);
      const ending: JsonObject = final ? { final, final_rows: finalRows } : { error: error?.code ?? null };
      return found
        ? [resultOf(evaluation, found.attempt, found.number, { user_id: userId, rank, attempts, metrics, ...ending })]
        : [];
    });
    return issueReceipt(store, { kind: "leaderboard" }, [this.#scored(evaluation, results)]);
  }

  /** For a run that has ended. */
  async run(id: string, options: NoOptions = {}): Promise<Receipt> {
    readOptions(NO_OPTIONS, options, "receipts.run()");
    const { store } = this.#core;
    const { name, status, endedAt, evaluations, acceptance } = await readOverview(store, id);
    if (endedAt === undefined) {
      throw new GloveboxError("CONFLICT", `The run ${id} is ${status}, so its scores are not final. Let it end first.`);
    }
    const scored = evaluations.flatMap(({ id: evaluationId, step, metrics, basis }) => {
      const attempt = step === null ? undefined : attemptOf(store, id, step);
      if (!attempt) return [];
      const evaluation = store.evaluations.get({ id: evaluationId, runId: id });
      const made = store.attempts.list(evaluation).map((each) => each.id);
      const score = { metrics, basis: basis?.kind ?? null, rows: basis?.rows ?? null };
      const outcome = { step, made_by: attempt.scored && { ...attempt.scored }, attempts: made.length, ...score };
      return [this.#scored(evaluation, [resultOf(evaluation, attempt, made.indexOf(attempt.id) + 1, outcome)])];
    });
    // A step's own metrics are the plugin's word, so only the bounds and the verdict are signed.
    const criteria = acceptance.map(({ value, ...criterion }) => criterion as JsonObject);
    return issueReceipt(
      store,
      { kind: "run", run: { id, name, status, ended_at: endedAt, acceptance: criteria } },
      scored,
    );
  }

  /** Evaluation → salt. With its salt, anyone can test a guess at the targets, so publish it only with them. */
  async salts(receipt: Receipt, options: NoOptions = {}): Promise<Record<string, string>> {
    readOptions(NO_OPTIONS, options, "receipts.salts()");
    const { evaluations } = verifyReceipt(receipt, (await this.key()).publicKey).predicate;
    const key = await this.#core.store.ownKeys.forReceipts();
    return Object.fromEntries(evaluations.map(({ id, salt_id }) => [id, saltOf(key, salt_id)]));
  }

  #scored(evaluation: Evaluation, results: Scored["results"]): Scored {
    const { id, runId = "", plugin, inputs, config, holdout, maxCalls, per, best, limits, closedAt } = evaluation;
    const hashesOf = (ids: Record<string, string>) =>
      Object.fromEntries(
        Object.entries(ids).map(([name, artifact]) => [
          name,
          this.#core.store.inspect.artifact(artifact, { includePrivate: true }).sha256,
        ]),
      );
    // No input of a built-in evaluator tells about the labels. One of your own might take a seed.
    const isBuiltIn = plugin.plugin.startsWith("glovebox.");
    return {
      ...{ id, saltId: `${runId}/${id}`, evaluator: { capability: evaluation.evaluator, ...plugin }, results },
      targets: hashesOf(evaluation.targets),
      settings: {
        ...{ holdout, max_calls: maxCalls, per, significant_digits: evaluation.significantDigits },
        ...(best && { best: { ...best } }),
        ...(limits && { timeout_ms: limits.timeoutMs, memory_mb: limits.memoryMb }),
        ...(closedAt !== undefined && { closed_at: new Date(closedAt).toISOString() }),
        ...(isBuiltIn && { inputs }),
      },
      privateSettings: { artifacts: hashesOf(evaluation.artifacts), config, inputs },
    };
  }
}

function resultOf(
  evaluation: Evaluation,
  made: Attempt,
  attempt: number,
  outcome: JsonObject,
): Scored["results"][number] {
  const { submitted = {}, metrics, final } = made;
  // Code that passes every test does not spell the tests out, as perfect predictions do the labels.
  const holdsAnswers =
    evaluation.evaluator !== "eval.code" && [metrics, final?.metrics ?? {}].some((each) => isPerfect(evaluation, each));
  return { submitted, attempt, outcome, holdsAnswers };
}
