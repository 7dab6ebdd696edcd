import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import evaluator from "../../plugins/eval/index.ts";
import { parseManifest } from "../../src/formats/manifest.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import { evaluationContext, forEachSide } from "../../src/protocol/evaluation.ts";
import { ROOT } from "../support/files.ts";

export const read = (path) => readFileSync(join(ROOT, path), "utf8");
export const manifestOf = (dir) => parseManifest(read(`${dir}/plugin.yaml`), "plugin.yaml", DEFAULT_LIMITS);

export function artifact(content, name = "file.csv") {
  const bytes = typeof content === "string" ? new TextEncoder().encode(content) : content;
  return { id: "a1", name, visibility: "research", size: bytes.length, bytes: async () => bytes };
}

function evaluationOf(capability, labels, { inputs = {}, rows = "all" }) {
  return evaluationContext({ id: "e", capability, inputs, rows, holdout: 0.5 }, { labels });
}

export function execute(capability, labels, predictions, options = {}) {
  const ctx = { resolvedArtifacts: { predictions }, evaluation: evaluationOf(capability, labels, options) };
  return evaluator.execute(capability, options.inputs ?? {}, ctx);
}

/** Checks labels as the kernel does when an evaluation is created. */
export async function check(capability, labels, options = {}) {
  const evaluation = evaluationOf(capability, artifact(labels), options);
  await forEachSide(evaluation, () => evaluator.checkTargets({ evaluation }));
}

const scorer = (capability) => (labels, predicted, options) =>
  execute(capability, artifact(labels), artifact(predicted), options);
export const classify = scorer("eval.classification");
export const regress = scorer("eval.regression");
export const weigh = scorer("eval.probability");

export const EXACT = { inputs: { classes: "exact" } };
export const FEEDBACK = { rows: "feedback" };
export const CLOSE = { rows: "held_back" };

export const near = (metrics, digits = 12) =>
  Object.fromEntries(Object.entries(metrics).map(([name, value]) => [name, expect.closeTo(value, digits)]));

/** Labels with the ids 1, 2, 3…, of which the second list is held back. */
export function sides(feedback, heldBack) {
  const rows = [...feedback.map((value) => `${value};Public`), ...heldBack.map((value) => `${value};Private`)];
  return csv(rows, ";").replace("y", "y;Usage");
}

/** Probabilities with the ids 1, 2, 3… */
export const table = (header, rows) => csv(rows).replace("y", header);

/** A file with the ids 1, 2, 3… */
export const csv = (values, separator = ",") =>
  [`id${separator}y`, ...values.map((value, row) => `${row + 1}${separator}${value}`), ""].join("\n");
