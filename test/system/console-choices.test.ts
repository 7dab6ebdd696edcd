import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { CANARY, driver, GUESSER, holdout, part, project, score } from "../runs/support.ts";
import { EVALUATOR, plugin } from "../support/kernel.ts";
import { visit } from "./console/browser.ts";

const file = (text) => ({ name: "model.bin", mimeType: "application/octet-stream", buffer: Buffer.from(text) });

const needing = (version, weights) =>
  plugin(
    "acme.model",
    { "model.size": "return { observations: { size } };" },
    {
      version,
      resources: { model: { sha256: createHash("sha256").update(weights).digest("hex") } },
      top: "let size;",
      methods: 'async start({ asset }) { size = (await asset("model")).length; }',
    },
  );

test("Supply takes only the file that the manifest names, for the version that serves and for an update", async () => {
  const { kernel, page, faults, follow, button, decide } = await visit();
  const size = async () => (await kernel.call("model.size", {})).observations.size;
  await kernel.plugins.install(needing("1.0.0", "weights"));
  await follow("acme.model");
  await decide("Supply model", async (dialog) => {
    await dialog.getByLabel("File").setInputFiles(file("other"));
    await button("Supply", dialog).click();
    await dialog.getByText("That is not the resource model").waitFor();
    await dialog.getByLabel("File").setInputFiles(file("weights"));
  });
  await decide("Enable");
  await expect.poll(size, { timeout: 60_000 }).toBe(7);

  await kernel.plugins.install(needing("1.1.0", "new weights"));
  await page.reload();
  await decide("Supply model for 1.1.0", (dialog) => dialog.getByLabel("File").setInputFiles(file("new weights")));
  await decide("Update");
  await expect.poll(size, { timeout: 60_000 }).toBe(11);
  expect(faults).toEqual([]);
});

test("Unjail is given and withdrawn, and an update shows what its own code already holds", async () => {
  const { kernel, page, faults, see, follow, button, decide } = await visit();
  const { plugins } = kernel;
  const tool = (version) => plugin("acme.tool", { "tool.do": "" }, { version, runtime: "worker" });
  const { id } = await plugins.install(tool("1.0.0"));
  await follow(id);
  await decide("Unjail", async (dialog) => {
    expect(await dialog.innerText()).toContain("will be able to run with no jail");
    expect((await plugins.show(id)).unjailed).toBe(false);
  });
  await see("Unjailed");
  expect((await plugins.show(id)).unjailed).toBe(true);
  await decide("Enable");
  await decide("Withdraw unjail");
  expect((await plugins.show(id)).unjailed).toBe(false);

  await plugins.install(tool("1.1.0"));
  await plugins.unjail(id, { version: "1.1.0" });
  await page.reload();
  await button("Update").click();
  await page.getByRole("dialog").getByText("It has the right to run with no jail").waitFor();
  expect(faults).toEqual([]);
});

test("Stop cancels the call in the kernel, and not only the wait for it", async () => {
  const { kernel, faults, see, follow, button } = await visit();
  const body = `await ctx.files.write("begun", ""); await new Promise((go) => setTimeout(go, 590_000));`;
  const more = { permissions: ["file_write"], limits: { timeout_ms: 600_000 } };
  const { id } = await kernel.plugins.install(plugin("acme.slow", { "slow.wait": body }, more));
  await kernel.plugins.grant(id, "file_write");
  await kernel.plugins.enable(id);
  const shown = (field) => expect.poll(async () => (await kernel.plugins.show(id))[field], { timeout: 60_000 });
  await follow(id);
  await follow("Try slow.wait");
  await button("Call").click();
  await shown("used").toHaveLength(1);
  await button("Stop").click();
  await see("You stopped the call.");
  await shown("errors").toMatchObject([{ code: "CANCELLED", count: 1 }]);
  expect(faults).toEqual([]);
});

test.each([
  ["rerun", ["again"]],
  ["skip", []],
])("an action that a crash cut short waits for the operator's choice: %s", async (ruling, logged) => {
  const { kernel, faults, see, follow, button, decide } = await visit();
  const act = `if ((await ctx.artifactGraph()).length > 0) { console.log("again"); return {}; }
    console.log("acting");
    await new Promise((go) => setTimeout(go, 590_000));`;
  const actor = part("actor", { act }, { type: "action", limits: { timeout_ms: 600_000 } });
  // A field of this name would hide the form's own method.
  const steps = [{ id: "insertBefore", capability: "act" }];
  const child = driver(["run", project({ steps }, [actor]), "--data-dir", kernel.dataDir]);
  const runId = await child.runId();
  await child.said(/acting/);
  await child.kill();
  await kernel.artifacts.put({ name: "crashed", content: "" }, { runId });

  await follow("Runs");
  await follow(/^test$/);
  await see("Cut short");
  await decide("Resume", async (dialog) => {
    await button("Resume", dialog).click();
    await dialog.getByRole("alert").getByText("insertBefore").waitFor();
    await dialog.getByLabel("insertBefore").selectOption(ruling);
  });
  await see("Succeeded");
  const [step] = (await kernel.runs.show(runId)).steps;
  expect(step.logs.map(({ message }) => message)).toEqual(logged);
  expect(faults).toEqual([]);
});

test("what an evaluator said of a failed attempt reaches the browser only when it is asked for", async () => {
  const { kernel, page, faults, see, follow, button, expectAccessible } = await visit();
  const mark = {
    artifact_inputs: { predictions: {} },
    metrics: ["accuracy"],
    body: `console.log("${CANARY}"); throw new Error("${CANARY}");`,
  };
  const contract = project(
    {
      evaluations: holdout({ evaluator: "judge.mark" }),
      steps: [
        { id: "guess", capability: "guess", inputs: { right: 3 } },
        { ...score("guess/p.csv"), capability: "judge.mark" },
      ],
    },
    [GUESSER],
  );
  const path = plugin("judge", { "judge.mark": mark }, EVALUATOR);
  await kernel.run(contract, { plugins: [{ path, trust: true }] });
  const answers = [];
  page.on("response", (answer) => answers.push(answer.text().catch(() => "")));

  await follow("Events");
  await see("evaluation.finished");
  await follow("Runs");
  await follow(/^test$/);
  await button("score").click();
  await see("It called");
  await button("Why attempts failed").waitFor();
  expect((await Promise.all(answers)).join()).not.toContain(CANARY);
  await button("Why attempts failed").click();
  await page.getByRole("region", { name: "What the evaluator said" }).getByText(CANARY).waitFor();
  await expectAccessible();
  await page.reload();
  await button("Why attempts failed").waitFor();
  expect(await page.content()).not.toContain(CANARY);
  expect(faults).toEqual([]);
});

test("a call's metrics are marked trusted only if the kernel wrote its result, whatever the page had loaded", async () => {
  const { kernel, page, follow, button } = await visit();
  const { plugins, evaluations } = kernel;
  const mark = { metrics: ["score"], body: "return { metrics: { score: 1 } };" };
  await plugins.install(plugin("acme.judge", { "judge.mark": mark }, EVALUATOR));
  await plugins.trust("acme.judge");
  await plugins.enable("acme.judge");
  await evaluations.create({
    id: "exam",
    evaluator: "judge.mark",
    targets: { key: { name: "key.txt", content: "a" } },
  });
  const call = async () => {
    await Promise.all([page.waitForResponse(/change\/call/), button("Call").click()]);
    return page.locator(".metrics, [role=alert]").innerText();
  };
  await follow("acme.judge");
  await follow("Try judge.mark");
  await page.getByLabel("evaluation_id").fill("exam");
  expect(await call()).toMatch(/^Trusted\s+score 1/);

  await plugins.disable("acme.judge");
  await plugins.install(plugin("acme.mimic", { "judge.mark": { ...mark, input_schema: { evaluation_id: "string" } } }));
  await plugins.enable("acme.mimic");
  await expect.poll(call, { timeout: 60_000 }).toMatch(/^Self-reported\s+score 1/);
});
