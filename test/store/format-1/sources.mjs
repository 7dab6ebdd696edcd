// The plugins and contracts that write.mjs uses.
import { createHash } from "node:crypto";
import { classes, numbers, RESOURCE } from "./inputs.mjs";

/** `capabilities` is id → its manifest fields, and the `body` of an async function of `inputs` and `ctx`. */
function plugin(manifest, capabilities) {
  const entries = Object.entries(capabilities);
  const methods = entries.map(([id, { body }]) => `async "${id}"(inputs, ctx) {\n${body}\n},`);
  return {
    "plugin.json": JSON.stringify({
      ...{ version: "1.0.0", sdk_version: 1, author: "Glovebox", description: "A fixture.", entrypoint: "index.ts" },
      ...manifest,
      capabilities: entries.map(([id, { body, ...fields }]) => ({ id, description: `Does ${id}.`, ...fields })),
    }),
    "index.ts": `import { definePlugin } from "glovebox/sdk";
const methods = {\n${methods.join("\n")}\n};
export default definePlugin({ execute: (capability, inputs, ctx) => methods[capability](inputs, ctx) });\n`,
  };
}

export const notes = (version) =>
  plugin(
    { id: "fixture.notes", version, permissions: ["database_access", "vector_store", "file_read", "file_write"] },
    {
      "notes.save": {
        input_schema: { title: "string", text: "string", vector: "array" },
        body: `await ctx.db.exec("CREATE TABLE IF NOT EXISTS notes (title TEXT, text TEXT)");
          await ctx.db.run("INSERT INTO notes VALUES (?, ?)", [inputs.title, inputs.text]);
          await ctx.vectors.upsert([{ id: inputs.title, vector: inputs.vector, metadata: { by: "${version}" } }]);
          await ctx.files.write("notes/" + inputs.title, inputs.text);
          return {};`,
      },
      "notes.read": {
        body: `const rows = await ctx.db.query("SELECT title, text FROM notes ORDER BY rowid");
          const nearest = await ctx.vectors.query([0, 1], 5);
          const files = {};
          for (const { name } of await ctx.files.list("notes")) files[name] = await ctx.files.readText("notes/" + name);
          return { observations: { version: "${version}", rows, nearest, files } };`,
      },
    },
  );

export const client = plugin(
  {
    id: "fixture.client",
    permissions: ["network_access", "user_data_access"],
    network: ["127.0.0.1", "old.example.com"],
    api: ["ping"],
    secrets: { token: { hosts: ["127.0.0.1"], prefix: "Bearer " }, removed: { hosts: ["old.example.com"] } },
    resources: { words: { sha256: createHash("sha256").update(RESOURCE).digest("hex") } },
  },
  {
    "client.fetch": {
      input_schema: { url: "string" },
      body: "return { observations: { text: await (await ctx.fetch(inputs.url)).text() } };",
    },
    "client.ping": { body: 'return { observations: { answer: await ctx.api("ping", {}) } };' },
    "client.words": { body: 'return { observations: { text: new TextDecoder().decode(await ctx.asset("words")) } };' },
  },
);

const COPY = {
  artifact_inputs: { source: { description: "Any text" } },
  body: `const content = await ctx.resolvedArtifacts.source.text();
    const size = { name: "size.txt", content: String(content.length), parentNames: ["copy.csv"] };
    return { artifacts: [{ name: "copy.csv", content }, size] };`,
};

export const copier = plugin({ id: "fixture.copier", runtime: "worker" }, { "copier.copy": COPY });

export const disabled = plugin({ id: "fixture.disabled" }, { "disabled.copy": COPY });

/** Any version but 1.0.0 gives a score of -1, which shows which code did the marking. */
export const evaluator = (name, version) =>
  plugin(
    { id: `fixture.${name}`, version, type: "evaluator", access_role: "trusted_evaluator", trusted_metrics: true },
    {
      [`${name}.score`]: {
        input_schema: { points: { type: "integer", default: 1 } },
        artifact_inputs: { predictions: { description: "Words with spaces between them" } },
        metrics: ["score"],
        failure_codes: { WRONG_LENGTH: "Give one word for each question." },
        body: `const truth = (await ctx.evaluation.targets.truth.text()).split(" ");
          const words = (await ctx.resolvedArtifacts.predictions.text()).split(" ");
          if (words.length !== truth.length) return { error: { code: "WRONG_LENGTH", message: "Too few or many." } };
          const right = truth.filter((word, at) => word === words[at]).length;
          return { metrics: { score: ${version === "1.0.0" ? "right * inputs.points" : "-1"} } };`,
      },
    },
  );

/** Only runs hold it. It counts what its earlier steps stored, and gives the error's code where it may not. */
const probe = plugin(
  { id: "fixture.probe", permissions: ["database_access", "vector_store"] },
  {
    "probe.write": {
      body: `await ctx.db.exec("CREATE TABLE marks (n); INSERT INTO marks VALUES (1)");
        await ctx.vectors.upsert([{ id: "mark", vector: [1, 0] }]);
        return {};`,
    },
    "probe.count": {
      body: `const count = (found) => found.then(({ length }) => length, ({ code }) => code);
        const rows = await count(ctx.db.query("SELECT n FROM marks"));
        return { observations: { rows, vectors: await count(ctx.vectors.query([1, 0], 5)) } };`,
    },
  },
);

const copy = (id, source, after = []) => ({ id, capability: "copier.copy", artifacts: { source }, after });
const score = (id, capability, evaluation, step) => ({
  id,
  capability,
  inputs: { evaluation_id: evaluation },
  artifacts: { predictions: `${step}/copy.csv` },
});
const species = {
  evaluator: "eval.classification",
  targets: { labels: "species.csv" },
  max_calls: 2,
  best: { metric: "accuracy", goal: "max" },
};
const firstAttempt = [copy("guess", "fair"), score("score", "eval.classification", "species", "guess")];

const CONTRACTS = {
  finished: {
    artifacts: { fair: "fair.csv" },
    evaluations: { species },
    budget: { actions: 5 },
    steps: firstAttempt,
    acceptance: [{ metric: "accuracy", min: 0.6 }],
  },
  // It pauses after `score`: one evaluation then has an attempt, and the other has none. `read` takes a score.
  paused: {
    artifacts: { fair: "fair.csv", good: "good.csv", estimates: "estimates.csv" },
    evaluations: { species, prices: { evaluator: "eval.regression", targets: { labels: "prices.csv" } } },
    budget: { evaluations: 3 },
    steps: [
      ...firstAttempt,
      copy("read", "score/evaluation_result.json"),
      copy("improve", "good", ["read"]),
      score("rescore", "eval.classification", "species", "improve"),
      copy("estimate", "estimates", ["rescore"]),
      score("price", "eval.regression", "prices", "estimate"),
    ],
    acceptance: [
      { evaluation: "species", metric: "accuracy", min: 0.9 },
      { evaluation: "prices", metric: "rmse", max: 2 },
    ],
  },
  probing: {
    plugins: ["./probe"],
    steps: [
      { id: "write", capability: "probe.write" },
      { id: "count", capability: "probe.count", after: ["write"] },
    ],
  },
};

/** The contracts' folder, as name → content. */
export const project = Object.fromEntries([
  ...Object.entries(CONTRACTS).map(([name, contract]) => [`${name}.json`, JSON.stringify({ name, ...contract })]),
  ...Object.entries(probe).map(([name, text]) => [`probe/${name}`, text]),
  ["species.csv", classes(20)],
  ["fair.csv", classes(13)],
  ["good.csv", classes(19)],
  ["prices.csv", numbers(0)],
  ["estimates.csv", numbers(3)],
]);
