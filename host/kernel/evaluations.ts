import { GloveboxError } from "../../src/errors.ts";
import { readArtifactFields } from "../../src/formats/artifact-fields.ts";
import { refuseUnknownKeys } from "../../src/formats/options.ts";
import type { Producer } from "../../src/values/artifact.ts";
import { isObject } from "../../src/values/json.ts";
import { requireJson } from "../calls/options.ts";
import { defineEvaluation } from "../evaluations/define.ts";
import type { Attempt, StagedContent } from "../store/index.ts";
import { type Content, stage } from "./artifacts.ts";
import type { Core } from "./core.ts";

export interface EvaluationOptions {
  id: string;
  /** A capability of a trusted evaluator. */
  evaluator: string;
  /** The hidden answers. They become private artifacts. */
  targets: Record<string, { name: string; content: Content }>;
  /** The evaluator's inputs, which no caller can change. */
  inputs?: Record<string, unknown>;
  /** Attempts for each user, failed ones too. Default: 10. */
  maxCalls?: number;
  /** With `"day"`, the count starts again at midnight UTC. */
  per?: "day";
  /** Metrics are rounded to this many. Default: 4. */
  significantDigits?: number;
}

export interface EvaluationInfo {
  id: string;
  evaluator: string;
  /** The code that marks it, for good. */
  plugin: Producer;
  maxCalls: number;
  per: "ever" | "day";
  significantDigits: number;
}

export interface AttemptInfo extends Omit<Attempt, "time"> {
  /** ISO 8601. */
  time: string;
  /** Of the plugin that was scored, where one made the predictions. */
  digest: string | null;
}

/** @internal */
export function attemptInfo(attempt: Attempt): AttemptInfo {
  return { ...attempt, time: new Date(attempt.time).toISOString(), digest: attempt.scored?.digest ?? null };
}

const FIELDS = ["id", "evaluator", "targets", "inputs", "maxCalls", "per", "significantDigits"];

function demand(holds: boolean, rule: string): void {
  if (!holds) throw new GloveboxError("INVALID_INPUT", `An evaluation's ${rule}.`);
}

export class Evaluations {
  readonly #core: Core;

  /** @internal */
  constructor(core: Core) {
    this.#core = core;
  }

  /** The same definition again changes nothing. Any other under that id is `CONFLICT`. */
  async create(options: EvaluationOptions): Promise<EvaluationInfo> {
    const { store, limits, registry } = this.#core;
    refuseUnknownKeys(options, FIELDS, "An evaluation");
    const { id, inputs = {}, maxCalls = 10, significantDigits = 4 } = options;
    demand(typeof id === "string" && /^[\w.:-]{1,128}$/.test(id), "id holds 1 to 128 letters, digits and _ . : -");
    demand(Number.isSafeInteger(maxCalls) && maxCalls > 0, "maxCalls is a whole number above 0");
    demand(options.per === undefined || options.per === "day", 'per is "day", or is left out');
    demand(
      Number.isInteger(significantDigits) && significantDigits > 0 && significantDigits <= 17,
      "significantDigits is 1 to 17",
    );
    demand(
      isObject(options.targets) && Object.keys(options.targets).length > 0,
      "targets are name → { name, content }",
    );
    requireJson(inputs, "inputs", limits);
    const evaluator = registry.resolve(options.evaluator);

    const targets = new Map<string, { name: string; content: StagedContent }>();
    try {
      for (const [key, target] of Object.entries(options.targets)) {
        refuseUnknownKeys(target, ["name", "content"], `The target ${key}`);
        const fields = readArtifactFields({ name: target.name }, limits);
        if (typeof fields === "string") throw new GloveboxError("INVALID_INPUT", `In the target ${key}, ${fields}`);
        targets.set(key, {
          name: fields.name,
          content: await stage(this.#core, target.content, `The content of ${key}`),
        });
      }
      const rules = { maxCalls, per: options.per ?? "ever", significantDigits } as const;
      const draft = { id, evaluator, inputs, artifacts: {}, targets: Object.fromEntries(targets), ...rules };
      const stored = await defineEvaluation(store, draft);
      return { id, evaluator: stored.evaluator, plugin: stored.plugin, ...rules };
    } finally {
      await Promise.all([...targets.values()].map(({ content }) => content.discard()));
    }
  }

  /** Every attempt, oldest first. Give `runId` for an evaluation of a contract. */
  async results(id: string, { runId }: { runId?: string } = {}): Promise<AttemptInfo[]> {
    return this.#core.store.evaluations.results({ id, runId }).map(attemptInfo);
  }
}
