import { definePlugin } from "glovebox/sdk";
import { readTable, toCsv } from "./csv.ts";
import { cellsOf, distance, readFeature } from "./features.ts";

export default definePlugin<{ target: string; k: number }>({
  async execute(_capability, { target, k }, ctx) {
    const files = ctx.resolvedArtifacts;
    if (!files.train || !files.features) return { error: "Give the artifacts train and features." };
    const targetColumn = target.trim().toLowerCase();
    const train = await readTable(files.train, targetColumn);
    const unseen = await readTable(files.features, "id");

    const examples = cellsOf(train, targetColumn).flatMap((label, row) => (label ? [{ label, row }] : []));
    if (examples.length === 0) return { error: `${train.name} has no row with a ${target}. Add training rows.` };
    if (k < 1 || k > examples.length) {
      return { error: `k is ${k}. Choose from 1 to ${examples.length}, the number of labelled training rows.` };
    }

    // The unnamed ones are pandas' row numbers.
    const columns = unseen.columns.filter((name) => !["id", targetColumn, "", "unnamed: 0"].includes(name));
    if (columns.length === 0) return { error: `${unseen.name} has no feature columns. Add at least one.` };
    const features = columns.map((name) => readFeature(name, train, unseen));

    const idColumn = unseen.columns.indexOf("id");
    const predictions = unseen.rows.map(({ cells }, unseenRow) => {
      const nearest = examples
        .map(({ label, row }) => ({ label, distance: distance(features, row, unseenRow) }))
        .sort((a, b) => a.distance - b.distance)
        .slice(0, k);
      return [cells[idColumn] ?? "", commonest(nearest.map(({ label }) => label))];
    });

    const content = toCsv([["id", target], ...predictions]);
    return {
      observations: { features: columns, predicted_rows: predictions.length },
      artifacts: [{ name: "predictions.csv", type: "predictor_output", kind: "predictions", content }],
      resourceUsage: { training_samples: examples.length },
    };
  },
});

/** A tie goes to the label that comes first, which is the nearest. */
function commonest(labels: string[]): string {
  const votes = new Map<string, number>();
  for (const label of labels) votes.set(label, (votes.get(label) ?? 0) + 1);
  return [...votes].reduce((best, next) => (next[1] > best[1] ? next : best))[0];
}
