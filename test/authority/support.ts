import { codeFor, EVALUATOR, open, plugin } from "../support/kernel.ts";

export const CANARY = "CANARY-7f3a9c51";
export const LABELS = `id,label\n1,${CANARY}\n2,plain\n`;

export const ANN = { userId: "ann", sessionId: "one" };
export const BOB = { userId: "bob", sessionId: "one" };

/** Plugin code that gives what an attempt gave, or its error. */
export const ATTEMPT = `const attempt = async (work) => {
  try { return { value: await work() }; } catch (error) { return { code: error.code, message: error.message }; }
};`;

export const PYTHON_ATTEMPT = `
async def attempt(work):
    try: return {"value": await work()}
    except GloveboxError as error: return {"code": error.code, "message": str(error)}`;

/** An evaluator whose one capability, `judge.score`, has this body. */
export function judge(body, { capability = {}, ...manifest } = {}) {
  const fields = { metrics: ["score"], artifact_inputs: { predictions: { required: false } }, ...capability };
  const code = body === READS_CANARY ? codeFor(manifest.runtime)(body, READS_CANARY_IN_PYTHON) : body;
  return plugin("judge", { "judge.score": { body: code, ...fields } }, { ...EVALUATOR, ...manifest });
}

/** It scores 1 if it can read the canary, which shows that the canary is there to be reached. */
export const READS_CANARY = `
  const labels = await ctx.evaluation.targets.labels.text();
  return { metrics: { score: labels.includes("CANARY") ? 1 : 0 } };`;
const READS_CANARY_IN_PYTHON = `return {"metrics": {"score": int("CANARY" in await ctx.evaluation.targets["labels"].text())}}`;

/** A kernel with the evaluation `holdout` on the labels, and the record of those labels. */
export async function withEvaluation(evaluator, { plugins = [], ...rules } = {}) {
  const kernel = await open({ plugins: [{ path: evaluator, trust: true }, ...plugins] });
  const targets = { labels: { name: "labels.csv", content: LABELS } };
  await kernel.evaluations.create({ id: "holdout", evaluator: "judge.score", targets, ...rules });
  const { items } = await kernel.inspect.artifacts({ includePrivate: true });
  const score = (options = {}) => kernel.call("judge.score", { evaluation_id: "holdout" }, options);
  return { kernel, labels: items.find(({ name }) => name === "labels.csv"), score };
}
