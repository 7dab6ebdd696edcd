import { selectRows } from "../../src/values/holdout.ts";

export const range = (count) => Array.from({ length: count }, (_, at) => String(at + 1));
export const csv = (ids, valueAt) => ["id,y", ...ids.map((id) => `${id},${valueAt(id)}`)].join("\n");
export const sides = (ids) => ({
  feedback: selectRows(ids, "feedback", 0.5).selected,
  heldBack: selectRows(ids, "held_back", 0.5).selected,
});

export const IDS = range(20);
export const { feedback: FEEDBACK, heldBack: HELD_BACK } = sides(IDS);

/** Every label is 0, so predictions have these errors on the two sides. */
export const errors = (feedback, heldBack) => csv(IDS, (id) => (FEEDBACK.includes(id) ? feedback : heldBack));

export function create(kernel, more = {}) {
  const targets = { labels: { name: "labels.csv", content: csv(IDS, () => 0) } };
  return kernel.evaluations.create({ id: "prices", evaluator: "eval.regression", targets, ...more });
}

export async function submit(kernel, userId, content, { evaluator = "eval.regression", ...options } = {}) {
  const { id } = await kernel.artifacts.put({ name: "p.csv", content }, { userId });
  return kernel.call(evaluator, { evaluation_id: "prices" }, { userId, artifacts: { predictions: id }, ...options });
}
