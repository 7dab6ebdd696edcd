// What write.mjs gave to Glovebox 0.1.0. A change here needs a new archive.

export const ADA = { userId: "ada", sessionId: "s1" };
export const BOB = { userId: "bob", sessionId: "s1" };
export const CY = { userId: "cy", sessionId: "s1" };

export const SECRET = "fixture-token-not-a-real-key";
export const RESOURCE = "alpha\nbeta\n";
export const TABLE = "id,mass\n1,3750\n2,3800\n";
export const NOTES = {
  first: { title: "first", text: "Written by 1.0.0", vector: [1, 0] },
  second: { title: "second", text: "Écrit par 1.1.0 ✓", vector: [0, 1] },
  bobs: { title: "bobs", text: "Only for Bob", vector: [3, 4] },
};

const ROWS = Array.from({ length: 20 }, (_, row) => row);
const csv = (column, valueAt) => `id,${column}\n${ROWS.map((row) => `r${row},${valueAt(row)}\n`).join("")}`;

/** 20 rows of cat and dog, of which the first `right` match the labels. */
export const classes = (right) => csv("species", (row) => ["cat", "dog"][(row + (row < right ? 0 : 1)) % 2]);

/** 20 numbers, of which the first five are too high by `error`. Over all rows, the rmse is half of that. */
export const numbers = (error) => csv("price", (row) => 10 * row + (row < 5 ? error : 0));

const ofWords = (id, evaluator) => ({ id, evaluator, targets: { truth: { name: "truth.txt", content: "a b c d" } } });
const labels = (content) => ({ labels: { name: "labels.csv", content } });

/** The arguments of `evaluations.create`. */
export const EVALUATIONS = {
  species: { id: "species", evaluator: "eval.classification", targets: labels(classes(20)), maxCalls: 3 },
  prices: { id: "prices", evaluator: "eval.regression", targets: labels(numbers(0)) },
  daily: {
    id: "daily",
    evaluator: "eval.classification",
    targets: labels(classes(20)),
    per: "day",
    significantDigits: 1,
  },
  // Made with version 1.0.0 of an evaluator that was then updated.
  quiz: { ...ofWords("quiz", "judge.score"), inputs: { points: 10 }, maxCalls: 2 },
  // Made with version 1.0.0 of an evaluator that then lost its trust. Only its update is trusted.
  withdrawn: ofWords("withdrawn", "referee.score"),
};

/** Each is the evaluation's id, who made the attempt, and the predictions. Oldest first. */
export const ATTEMPTS = [
  ["species", ADA, classes(12)],
  ["species", ADA, "id,species\nr0,cat\n"],
  ["species", ADA, classes(17)],
  ["species", BOB, classes(15)],
  ["species", BOB, classes(13)],
  ["prices", ADA, numbers(6)],
  ["prices", BOB, numbers(2)],
  ["prices", CY, numbers(10)],
  ["quiz", ADA, "a b c x"],
  ["quiz", BOB, "a b"],
  ["quiz", BOB, "a x x x"],
  ["withdrawn", ADA, "a b x x"],
];

/** Stores the predictions, and makes one attempt with them. */
export async function submit(kernel, evaluationId, who, content) {
  const { id } = await kernel.artifacts.put({ name: "predictions.csv", content }, who);
  const options = { ...who, artifacts: { predictions: id } };
  return kernel.call(EVALUATIONS[evaluationId].evaluator, { evaluation_id: evaluationId }, options);
}
