// What an operator reads in the console is what is stored, on any screen.
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MiB } from "../../src/limits.ts";
import { GUESSER, holdout, LABELS, part, project, score } from "../runs/support.ts";
import { ROOT } from "../support/files.ts";
import { EVALUATOR, plugin } from "../support/kernel.ts";
import { visit } from "./console/browser.ts";

const PHONE = { width: 390, height: 800 };
const PATIENT = { timeout: 60_000 };

const tune = (kernel) =>
  kernel.run(join(ROOT, "examples/tuning/contract.yaml"), { allowPaths: [join(ROOT, "examples/penguins")] });

async function enable({ plugins }, source) {
  await plugins.enable((await plugins.install(source)).id);
}

const card = (page, name) => page.locator(".card", { has: page.getByRole("heading", { name, level: 2 }) });

/** A rounded figure has its mark, and gives the exact one to a pointer and to the keyboard. */
async function expectRounded(within, short, full) {
  const figure = within.getByTitle(`Exactly ${full}`, { exact: true }).first();
  expect(await figure.innerText()).toMatch(short);
  await figure.press("Enter");
  await expect.poll(() => figure.innerText(), PATIENT).toBe(full);
}

test("Try shows the mean of 1234561 and 1234562 as 1234561.5", async () => {
  const { kernel, page, origin, button } = await visit();
  await enable(kernel, join(ROOT, "examples/stats"));
  await page.goto(`${origin}/try?capability=stats.mean`);
  await page.getByLabel("values").fill("[1234561, 1234562]");
  await button("Call").click();
  expect(await page.locator(".metrics").innerText()).toMatch(/^Self-reported\s+mean 1234561\.5$/);
});

test("usage, budgets, costs and previews keep every digit, and rounded times and sizes give theirs", async () => {
  const { kernel, page, origin, faults, see, follow, button } = await visit();
  const cost = { cost_per_call_usd: 0.00001234567 };
  const make = `return { artifacts: [{ name: "a.txt", content: "x".repeat(123457) }] };`;
  const contract = { steps: [{ id: "make", capability: "make" }], budget: { cost_usd: 0.123456789 } };
  const { runId, steps } = await kernel.run(project(contract, [part("maker", { make }, cost)]));
  await page.goto(`${origin}/runs/${runId}`);
  await see("0.00001234567 of 0.123456789");
  await expectRounded(card(page, "Steps"), /^≈[\d.]+ m?s$/, `${steps[0].durationMs} ms`);
  await button("make").click();
  await expectRounded(page, /^≈121 KiB$/, "123,457 B");
  await follow("a.txt");
  await page.getByRole("heading", { name: "a.txt" }).waitFor();
  await expectRounded(page, /^≈121 KiB$/, "123,457 B");
  await follow("Artifacts");
  await expectRounded(page.getByRole("table"), /^≈121 KiB$/, "123,457 B");

  await enable(kernel, plugin("acme.paid", { "paid.do": "" }, cost));
  await kernel.call("paid.do", {});
  const { latencyMs } = await kernel.plugins.show("acme.paid");
  await page.goto(`${origin}/plugins/acme.paid`);
  await see("$0.00001234567");
  await expectRounded(page, /^≈[\d.]+ m?s$/, `${latencyMs.median} ms`);

  const preview = async (name, content) => {
    await page.goto(`${origin}/artifacts/${(await kernel.artifacts.put({ name, content })).id}`);
    return (await page.getByRole("region", { name: "Preview" }).innerText()).replace(/\s+/g, " ").trim();
  };
  const long = ["9007199254740993", "0.12345678901234567890", "1.10", "1e400"];
  expect(await preview("n.json", `[${long}]`)).toBe(`[ ${long.join(", ")} ]`);
  expect(await preview("n.csv", `a,b,c,d\n${long}`)).toBe(`a b c d ${long.join(" ")}`);
  // The preview ends after the 123.
  const split = `[7,${" ".repeat(128 * 1024 - 6)}123456]`;
  expect(await preview("cut.json", split)).toBe("[ 7, … [cut]");
  expect(await preview("cut.txt", split)).toBe("[7, 123… [cut]");
  expect(faults).toEqual([]);
});

test("a plot marks the best attempt, shows the inputs that gave it, and tells close scores apart", async () => {
  const { kernel, page, origin, faults } = await visit();
  const pass = (body) => `return { artifacts: [{ name: "n.txt", content: ${body} }] };`;
  const given = { artifact_inputs: { predictions: {} } };
  const text = "await ctx.resolvedArtifacts.predictions.text()";
  const model = part("model", {
    train: { input_schema: { rate: "number" }, body: pass("String(inputs.rate)") },
    predict: { ...given, body: pass(text) },
  });
  const mark = { ...given, metrics: ["loss"], body: `return { metrics: { loss: Number(${text}) } };` };
  const rates = [1234564, 1234561, 1234563];
  const steps = rates.flatMap((rate, at) => [
    { id: `train${at}`, capability: "train", inputs: { rate }, after: at > 0 ? [`score${at - 1}`] : [] },
    { id: `predict${at}`, capability: "predict", artifacts: { predictions: `train${at}/n.txt` } },
    { ...score(`predict${at}/n.txt`, `score${at}`), capability: "judge.mark" },
  ]);
  const best = { metric: "loss", goal: "min" };
  const evaluations = holdout({ evaluator: "judge.mark", max_calls: 3, significant_digits: 7, best });
  const plugins = [{ path: plugin("judge", { "judge.mark": mark }, EVALUATOR), trust: true }];
  const { runId } = await kernel.run(project({ evaluations, steps }, [model]), { plugins });

  await page.addInitScript(() => {
    const { fillText } = CanvasRenderingContext2D.prototype;
    window.written = [];
    CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
      if (this.textAlign === "right") window.written.push({ text, left: x - this.measureText(text).width, y });
      fillText.call(this, text, x, y);
    };
  });
  await page.goto(`${origin}/runs/${runId}`);
  const plot = page.getByRole("img", { name: "Best loss: attempt 2" });
  await plot.locator("canvas").waitFor();
  const legend = () => plot.locator(".u-legend").textContent();
  await expect.poll(legend, PATIENT).toMatch(/^Attempt2loss1234561Best lossattempt 2$/);
  await page.getByText("rate: 1234561").waitFor();
  expect(await page.locator(".origin").allTextContents()).toEqual([
    "From step predict1, predict",
    "From step train1, train, withrate: 1234561",
  ]);

  const ticks = await page.evaluate(() => window.written);
  expect(ticks.map(({ text }) => text)).toEqual(expect.arrayContaining(["1234562", "1234564"]));
  for (const { left } of ticks) expect(left).toBeGreaterThanOrEqual(0);
  // Only the mark has the colour of the page's text.
  const ink = await plot.locator("canvas").evaluate((canvas) => {
    const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const colour = getComputedStyle(document.body).color;
    const isInk = (at) => data[at * 4 + 3] === 255 && `rgb(${data.subarray(at * 4, at * 4 + 3).join(", ")})` === colour;
    const all = Array.from({ length: data.length / 4 }, (_, at) => at).filter(isInk);
    const mean = (of) => all.reduce((sum, at) => sum + of(at), 0) / all.length;
    return { x: mean((at) => at % width), y: mean((at) => Math.floor(at / width)) };
  });
  const [area, canvas] = [await plot.locator(".u-over").boundingBox(), await plot.locator("canvas").boundingBox()];
  const heightOf = (label) => ticks.findLast(({ text }) => text === label).y;
  expect(Math.abs(canvas.x + ink.x - (area.x + area.width / 2))).toBeLessThan(3);
  expect(Math.abs(ink.y - (1.5 * heightOf("1234562") - 0.5 * heightOf("1234564")))).toBeLessThan(3);
  expect(faults).toEqual([]);
});

test("downloading a damaged artifact, small or large, gives an error in the console and no file", async () => {
  const { kernel, page, origin, faults, button } = await visit();
  const downloads = [];
  page.on("download", (download) => downloads.push(download));
  // The small one's preview fails too, with an alert of its own.
  for (const [size, alerts] of [
    [10, 2],
    [5 * MiB, 1],
  ]) {
    const { id, sha256 } = await kernel.artifacts.put({ name: "a.bin", content: Buffer.alloc(size) });
    const file = join(kernel.dataDir, "content", sha256);
    chmodSync(file, 0o600);
    writeFileSync(file, readFileSync(file).fill(2, size - 1));
    await page.goto(`${origin}/artifacts/${id}`);
    await button("Download").click();
    const shown = page.getByRole("alert").filter({ hasText: /ARTIFACT_CORRUPT.*does not match its hash/ });
    await expect.poll(() => shown.count(), PATIENT).toBe(alerts);
    expect(page.url()).toBe(`${origin}/artifacts/${id}`);
  }
  expect([downloads, faults]).toEqual([[], []]);
});

test("Back from a result's artifact finds Try's inputs, file and result, and a new visit starts afresh", async () => {
  const { kernel, page, origin, faults, see, follow, button } = await visit();
  const copy = {
    input_schema: { title: "string", mode: { type: "string", enum: ["plain", "loud"] } },
    example: { title: "Example", mode: "plain" },
    artifact_inputs: { note: {} },
    body: `const text = await ctx.resolvedArtifacts.note.text();
      console.log([inputs.title, inputs.mode, text, ctx.userId].join(" "));
      return { artifacts: [{ name: "copy.txt", content: text }] };`,
  };
  await enable(kernel, plugin("acme.copier", { "copier.copy": copy }));
  const calls = [];
  page.on("request", (sent) => sent.url().endsWith("/change/call") && calls.push(sent));
  await page.goto(`${origin}/try?capability=copier.copy`);
  await page.getByLabel("title").fill("Mine");
  await page.getByLabel("mode").selectOption("loud");
  await page.getByLabel("note").setInputFiles({ name: "n.txt", mimeType: "text/plain", buffer: Buffer.from("hello") });
  await page.getByText("Call as a user").click();
  await page.getByLabel("User").fill("ann");
  await button("Call").click();
  await follow("copy.txt");
  await page.getByRole("heading", { name: "copy.txt" }).waitFor();

  await page.goBack();
  await see("Mine loud hello ann");
  expect(await page.getByLabel("title").inputValue()).toBe("Mine");
  expect(await page.getByLabel("User").isVisible()).toBe(true);
  expect(calls).toHaveLength(1);
  await page.getByLabel("title").fill("Again");
  await button("Call").click();
  await see("Again loud hello ann");
  expect(await page.evaluate(() => JSON.stringify([history.state, localStorage, sessionStorage]))).not.toContain(
    "Again",
  );

  await follow("Try");
  await page.getByLabel("Capability").selectOption("copier.copy");
  await see("No call yet");
  expect(await page.getByLabel("title").inputValue()).toBe("Example");
  expect(faults).toEqual([]);
});

test("at 390 px a run's name is on one line, events name their plugin, and a focused lineage node is in view", async () => {
  const { kernel, page, faults, follow, button } = await visit();
  await page.setViewportSize(PHONE);
  const expectInView = (locator) =>
    expect
      .poll(async () => {
        const { x, width } = await locator.boundingBox();
        return x >= 0 && x + width <= PHONE.width;
      }, PATIENT)
      .toBe(true);
  const lines = (locator) => locator.evaluate((name) => name.getClientRects().length);
  await tune(kernel);
  await enable(kernel, plugin("acme.plain", { "plain.do": "" }));

  await follow("Events");
  const enabled = page.getByRole("row").filter({ has: button("plugin.enabled") });
  await expectInView(enabled.getByRole("link", { name: "acme.plain" }));

  await follow("Runs");
  expect(await lines(page.getByRole("link", { name: "penguin-tuning" }))).toBe(1);
  await expectInView(page.locator(".metrics"));
  await follow("penguin-tuning");
  await follow("See where this score came from");
  const lineage = page.getByRole("region", { name: "Lineage" });
  await expectInView(lineage.locator("[aria-current]"));
  const nodes = await lineage.getByRole("link").count();
  expect(nodes).toBeGreaterThan(3);
  await lineage.focus();
  for (let at = 0; at < nodes; at++) {
    await page.keyboard.press("Tab");
    await expectInView(lineage.locator("a:focus"));
  }
  expect(faults).toEqual([]);
});

test("each trusted score says whether it is feedback or final, and how many rows it is from", async () => {
  const { kernel, page, origin, faults, see, follow, button } = await visit();
  const [{ basis, attempts }] = (await tune(kernel)).evaluations;
  const final = `Final, from ${basis.rows} held-back rows`;
  const feedback = `from ${attempts[0].basis.rows} rows; ${basis.rows} held back`;
  const notes = (within) => within.locator(".metrics small");
  await follow("Runs");
  expect(await notes(page).innerText()).toBe(final);
  await follow("penguin-tuning");
  expect(await notes(card(page, "Verdict")).innerText()).toBe(final);
  expect(await notes(card(page, "Evaluation holdout")).innerText()).toBe(final);
  await see(`Each point's score is feedback, ${feedback}.`);
  await button("reasoner[1]").waitFor();
  expect(await notes(card(page, "Steps")).allInnerTexts()).toEqual(attempts.map(() => `Feedback, ${feedback}`));

  // A criterion on a step is trusted if an evaluator took that step.
  const steps = [{ id: "guess", capability: "guess", inputs: { right: 3 } }, score("guess/p.csv")];
  const acceptance = ["score", "guess"].map((step) => ({ step, metric: "accuracy", min: 0.5 }));
  const { runId } = await kernel.run(project({ evaluations: holdout(), steps, acceptance }, [GUESSER]));
  await page.goto(`${origin}/runs/${runId}`);
  await see("Verdict");
  expect(await card(page, "Verdict").locator(".metrics").allTextContents()).toEqual([
    "Trustedaccuracy 0.75Final, from all 4 rows",
    "Self-reportedaccuracy 1",
  ]);

  const labels = { name: "labels.csv", content: LABELS };
  await kernel.evaluations.create({ id: "exam", evaluator: "eval.classification", targets: { labels } });
  await page.goto(`${origin}/try?capability=eval.classification`);
  await page.getByLabel("evaluation_id").fill("exam");
  await page
    .getByLabel("predictions")
    .setInputFiles({ name: "p.csv", mimeType: "text/csv", buffer: Buffer.from(LABELS) });
  await button("Call").click();
  expect(await notes(page).innerText()).toBe("Feedback, from 2 rows; 2 held back");
  expect(faults).toEqual([]);
});

test("Walls names a missing wall, what is refused without it, and the fix", async () => {
  const { page, faults, see, follow, expectAccessible } = await visit({}, { GLOVEBOX_JAIL: "off" });
  await follow("Walls");
  await see("A wall is missing");
  expect(await page.locator(".card .badge").allInnerTexts()).toEqual(["Stands", "Stands", "Stands", "Missing"]);
  const jail = await card(page, "Jail").innerText();
  expect(jail).toContain("Worker plugins and programs are refused");
  expect(jail).toContain("GLOVEBOX_JAIL=off turns the jail off. Unset it");
  expect(await page.getByText("Every wall stands").count()).toBe(0);
  await expectAccessible();
  expect(faults).toEqual([]);
});
