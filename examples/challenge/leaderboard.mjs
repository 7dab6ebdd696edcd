// Scores twenty ZIPs that share one capability id against hidden labels: node examples/challenge/leaderboard.mjs
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Kernel } from "glovebox";
import { submissions } from "./submissions.mjs";

const data = (name) => readFile(new URL(`../penguins/data/${name}.csv`, import.meta.url));
const config = { timeoutMs: 5000, memoryMb: 64 };

/** Runs one team's ZIP in that team's own scope. Gives the error that stopped it, if any. */
async function submit(kernel, userId, zip) {
  const artifacts = {};
  for (const name of ["train", "features"]) {
    artifacts[name] = (await kernel.artifacts.put({ name: `${name}.csv`, content: await data(name) }, { userId })).id;
  }
  let entry;
  try {
    entry = await kernel.plugins.load(zip, { config });
    const made = await entry.call("challenge.predict", {}, { userId, artifacts });
    if (made.error) return made.error;
    const attempt = { userId, artifacts: { predictions: made.artifacts[0]?.id } };
    return (await kernel.call("eval.classification", { evaluation_id: "species" }, attempt)).error;
  } catch (error) {
    return error;
  } finally {
    await entry?.unload();
  }
}

const dataDir = await mkdtemp(join(tmpdir(), "glovebox-challenge-"));
const kernel = await Kernel.open({ dataDir });
try {
  const targets = { labels: { name: "labels.csv", content: await data("labels") } };
  await kernel.evaluations.create({
    id: "species",
    evaluator: "eval.classification",
    targets,
    maxCalls: 2,
    per: "day",
  });
  const refused = [];
  for await (const [team, zip] of submissions()) {
    const error = await submit(kernel, team, zip);
    if (error) refused.push([team, error]);
  }

  // Attempts were scored on half of the rows. The close scores the other half, which no entry has heard about.
  const board = await kernel.evaluations.close("species");
  const digests = new Map((await kernel.evaluations.results("species")).map(({ userId, digest }) => [userId, digest]));
  console.log(`Rank  ${"Team".padEnd(18)}Final   Feedback  Code`);
  for (const { rank, userId, final, metrics } of board) {
    const scores = `${final?.accuracy.toFixed(4) ?? "failed"}  ${metrics.accuracy.toFixed(4)}`;
    console.log(`${String(rank).padStart(4)}  ${userId.padEnd(18)}${scores}    ${digests.get(userId).slice(0, 12)}`);
  }
  for (const [team, { code }] of refused) console.log(`   -  ${team.padEnd(18)}${code}`);
} finally {
  await kernel.close();
  await rm(dataDir, { recursive: true });
}
