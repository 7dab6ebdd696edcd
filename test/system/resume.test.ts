import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { driver, part, project } from "../runs/support.ts";
import { open } from "../support/kernel.ts";

const CHAINS = 2;
const KILLS = 20;

const LINK = part("chain", {
  link: {
    input_schema: { n: "integer" },
    artifact_inputs: { before: { required: false } },
    body: `await new Promise((wake) => setTimeout(wake, 50));
      return { artifacts: [{ name: "out.txt", content: (await ctx.resolvedArtifacts.before?.text()) + " " + inputs.n }] };`,
  },
});

test("a 200-step run that is killed 20 times ends with the artifacts of an undisturbed one", async () => {
  const steps = Array.from({ length: 200 }, (_, n) => ({
    ...{ id: `s${n}`, capability: "link", inputs: { n } },
    artifacts: n < CHAINS ? {} : { before: `s${n - CHAINS}/out.txt` },
  }));
  const file = project({ steps }, [LINK]);
  const kernel = await open();
  const hashes = async (runId) => (await kernel.artifacts.list({ runId })).map(({ sha256 }) => sha256).sort();
  const calm = await kernel.run(file);

  const where = ["--data-dir", kernel.dataDir];
  let child = driver(["run", file, ...where]);
  const runId = await child.runId();
  let kept = [];
  // A link takes 50 ms or more, so twenty such lives do not finish a chain of a hundred.
  for (const delay of fc.sample(fc.noBias(fc.nat(60)), { seed: 8, numRuns: KILLS })) {
    await child.said(/✓/);
    await sleep(delay);
    await child.kill();
    const report = await kernel.runs.show(runId);
    expect(report.status).toBe("interrupted");
    expect(report.steps).toEqual(expect.arrayContaining(kept));
    expect(report.steps.length).toBeGreaterThan(kept.length);
    kept = report.steps;
    child = driver(["runs", "resume", runId, ...where]);
  }
  expect((await child.ended).status).toBe(0);

  const outputs = ({ steps }) => steps.map(({ id, artifacts }) => [id, artifacts[0].sha256]);
  expect(outputs(await kernel.runs.show(runId))).toEqual(outputs(calm));
  expect(await hashes(runId)).toEqual(await hashes(calm.runId));
  expect(await kernel.verify()).toEqual({ ok: true, problems: [] });
});
