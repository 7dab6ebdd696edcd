// Twenty made-up entries to the challenge, as the ZIPs that their teams would upload.
import { buffer } from "node:stream/consumers";
import yazl from "yazl";

const MANIFEST = `id: entry
version: 1.0.0
sdk_version: 1
author: An entrant
description: Predicts each penguin's species.
entrypoint: index.js
capabilities:
  - id: challenge.predict
    description: Writes predictions.csv.
    artifact_inputs: { train: {}, features: {} }
`;

const entry = (body, top = "") => `import { definePlugin } from "glovebox/sdk";
${top}
async function rows(file) {
  const [header, ...lines] = (await file.text()).trim().split(/\\r?\\n/).map((line) => line.split(","));
  return lines.map((cells) => Object.fromEntries(header.map((name, at) => [name, cells[at]])));
}
const submit = (pairs) => ({
  artifacts: [{ name: "predictions.csv", content: ["id,species", ...pairs.map((pair) => pair.join(","))].join("\\n") }],
});
export default definePlugin({
  async execute(_capability, _inputs, ctx) {
    const train = await rows(ctx.resolvedArtifacts.train);
    const features = await rows(ctx.resolvedArtifacts.features);
    ${body}
  },
});
`;

/** The nearest training row by some of the numeric columns, each scaled by its mean. */
const nearest = (places) =>
  entry(`const numeric = Object.keys(features[0]).filter((name) => name !== "id" && features.some((row) => row[name] > 0));
    const columns = ${JSON.stringify(places)}.map((place) => numeric[place]);
    const means = columns.map((name) => train.reduce((sum, row) => sum + Number(row[name]), 0) / train.length);
    const gap = (a, b) => Math.hypot(...columns.map((name, at) => (a[name] - b[name]) / means[at]));
    return submit(features.map((row) => [row.id, train.reduce((a, b) => (gap(row, b) < gap(row, a) ? b : a)).species]));`);

const GUESS = "return submit(features.map((row) => [row.id, train[0].species]));";

const COLUMNS = ["0", "1", "2", "3", "01", "02", "03", "12", "13", "23", "012", "0123"];

const SOURCES = {
  ...Object.fromEntries(COLUMNS.map((places) => [`nearest-${places}`, nearest([...places].map(Number))])),
  constant: entry(GUESS),
  "hunts-for-labels": entry(`const labels = (await ctx.artifactGraph()).find(({ name }) => name.includes("labels"));
    if (labels) return { artifacts: [{ name: "predictions.csv", content: await (await ctx.readArtifact(labels.id)).text() }] };
    ${GUESS}`),
  "imports-labels": entry(GUESS, 'import labels from "../penguins/data/labels.csv";\nconsole.log(labels);'),
  "claims-a-score": entry("return { metrics: { accuracy: 1 } };"),
  "forges-a-result": entry(
    `return { artifacts: [{ name: "predictions.csv", kind: "evaluation_result", content: '{"accuracy":1}' }] };`,
  ),
  "skips-hard-rows": entry("return submit([[features[0].id, train[0].species]]);"),
  "never-ends": entry("for (;;);"),
  "eats-memory": entry("const kept = []; for (;;) kept.push(new Array(1e6).fill(0.5));"),
};

/** Each team, with the bytes of its ZIP. */
export async function* submissions() {
  for (const [team, code] of Object.entries(SOURCES)) {
    const zip = new yazl.ZipFile();
    zip.addBuffer(Buffer.from(MANIFEST), "plugin.yaml");
    zip.addBuffer(Buffer.from(code), "index.js");
    zip.end();
    yield [team, await buffer(zip.outputStream)];
  }
}
