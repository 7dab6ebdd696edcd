import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { Store } from "../../host/store/index.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { zipOf } from "../console/support.ts";
import { folder, ROOT } from "../support/files.ts";
import { EVALUATOR, plugin, pluginFiles } from "../support/kernel.ts";
import { visit } from "./console/browser.ts";

const chosen = async (files) => ({ name: "plugin.zip", mimeType: "application/zip", buffer: await zipOf(files) });

function contract(fields, files = {}) {
  return join(folder({ "contract.yaml": stringify({ name: "trial", ...fields }), ...files }), "contract.yaml");
}

const inFolder = (files) => Object.fromEntries(Object.entries(files).map(([name, text]) => [`code/${name}`, text]));

const KEEPER = {
  "keeper.save": {
    input_schema: {
      title: { type: "string" },
      copies: { type: "integer", default: 1 },
      mode: { type: "string", enum: ["plain", "loud"] },
      tags: { type: "array", items: "string", required: false },
    },
    example: { title: "From the example", mode: "loud" },
    artifact_inputs: { note: { kind: "text" } },
    metrics: ["length"],
    body: `const text = await ctx.resolvedArtifacts.note.text();
      console.log("Saving", inputs.title);
      await ctx.files.write("note.txt", text);
      return { metrics: { length: text.length }, observations: inputs, artifacts: [{ name: "copy.txt", content: text }] };`,
  },
};

test("an operator installs, enables, grants, calls, updates and revokes", async () => {
  const { kernel, page, faults, see, follow, button, decide, expectAccessible } = await visit();
  const shown = () => kernel.plugins.show("acme.keeper");
  const install = async (more, expected) => {
    await follow("Plugins");
    await follow("Install a plugin");
    await page.locator("[type=file]").setInputFiles(await chosen(pluginFiles("acme.keeper", KEEPER, more)));
    await see(expected);
  };
  const call = async () => {
    await follow("Try keeper.save");
    await page.getByLabel("tags").fill('["a"]');
    await page
      .getByLabel("note")
      .setInputFiles({ name: "n.txt", mimeType: "text/plain", buffer: Buffer.from("hello") });
    await button("Call").click();
  };
  await see("No plugin is installed");
  await expectAccessible();

  await install({ permissions: ["file_write"] }, "Write files in its workspace");
  await expect(shown()).rejects.toMatchObject({ code: "NOT_FOUND" });
  await expectAccessible();
  await button("Install").click();
  await see("cannot be called until you enable it");
  await decide("Enable");
  await call();
  await see("file_write is declared but not granted");
  await expectAccessible();

  await follow("Decide on its page");
  await page.getByRole("cell", { name: "file_write" }).waitFor();
  await expectAccessible();
  await decide("Grant file_write", async (dialog) => {
    expect(await dialog.innerText()).toContain("acme.keeper will be able to write files");
    expect((await shown()).grants).toEqual([]);
    await expectAccessible();
  });
  await call();
  await see("Saving From the example");
  const observations = JSON.parse(await page.getByRole("region", { name: "Observations" }).innerText());
  expect(observations).toEqual({ title: "From the example", copies: 1, mode: "loud", tags: ["a"] });
  expect(await page.locator(".metrics").innerText()).toMatch(/Self-reported\s+length 5/);
  await expectAccessible();

  await follow("copy.txt");
  await page.getByRole("region", { name: "Lineage" }).getByText("n.txt").waitFor();
  const [download] = await Promise.all([page.waitForEvent("download"), button("Download").click()]);
  expect([download.suggestedFilename(), readFileSync(await download.path(), "utf8")]).toEqual(["copy.txt", "hello"]);

  const secrets = { key: { hosts: ["api.example.com"], header: "X-Key" } };
  const wider = { permissions: ["file_write", "network_access"], network: ["api.example.com"], secrets };
  await install({ version: "1.1.0", ...wider }, "Added host api.example.com");
  await button("Install").click();
  await decide("Update", (dialog) => dialog.getByLabel("The authority and the data").check());
  expect(await shown()).toMatchObject({ version: "1.1.0", grants: [{ permission: "file_write" }] });
  await decide("Set key", (dialog) => dialog.getByLabel("Value").fill("a made-up value"));
  await decide("Revoke file_write");
  expect(await shown()).toMatchObject({ grants: [], secrets: [{ isSet: true }] });
  await decide("Roll back", (dialog) => dialog.getByText("1.0.0 takes calls in place of 1.1.0").waitFor());
  await decide("Disable");
  expect(await shown()).toMatchObject({ version: "1.0.0", status: "disabled" });

  await kernel.plugins.install(plugin("acme.marker", { "marker.mark": "" }, EVALUATOR));
  await follow("Plugins");
  await follow("acme.marker");
  await decide("Trust");
  expect((await kernel.plugins.show("acme.marker")).trusted).toBe(true);
  await decide("Remove");
  await page.getByRole("heading", { name: "Built in" }).waitFor();
  expect(faults).toEqual([]);
});

test("a score is followed from its run to its private labels, the event log and the walls", async () => {
  const { kernel, page, faults, see, follow, button, expectAccessible } = await visit();
  await follow("Runs");
  await see("No runs yet");
  const allowPaths = [join(ROOT, "examples/penguins")];
  const report = await kernel.run(join(ROOT, "examples/tuning/contract.yaml"), { allowPaths });
  await page.getByRole("cell", { name: "Succeeded" }).waitFor();
  await expectAccessible();

  await follow("penguin-tuning");
  // The plot has the feedback scores, and the report's own is the final one.
  const highest = Math.max(...report.evaluations[0].attempts.map(({ metrics }) => metrics.accuracy));
  await page
    .getByRole("img", { name: `highest ${highest}.` })
    .locator("canvas")
    .waitFor();
  expect(await page.getByLabel("training_samples").getAttribute("value")).toBe(`${report.usage.training_samples}`);
  await see("accuracy at least 0.95");
  await button(report.steps[0].id).click();
  await page.getByRole("region", { name: "Inputs" }).waitFor();
  await expectAccessible();

  await follow("See where this score came from");
  const counted = report.steps.find(({ id }) => id === report.evaluations[0].step);
  expect(page.url()).toContain(counted.artifacts[0].id);
  const lineage = page.getByRole("region", { name: "Lineage" });
  await lineage.getByText("train.csv").waitFor();
  await page.getByRole("region", { name: "Preview" }).getByText('"accuracy"').waitFor();
  await expectAccessible();

  const answers = [];
  page.on("response", (answer) => answers.push(answer.text().catch(() => "")));
  await lineage.getByRole("link", { name: /labels.csv\s*private/ }).click();
  await see("This artifact is private");
  await expectAccessible();
  expect((await Promise.all(answers)).join()).not.toContain("Gentoo");
  await button("Open it").click();
  await page.getByRole("cell", { name: "Gentoo" }).first().waitFor();
  await expectAccessible();
  await page.reload();
  await see("This artifact is private");

  await follow("Artifacts");
  await see("train.csv");
  expect(await page.getByText("labels.csv").count()).toBe(0);
  await page.getByLabel("Private ones").selectOption("yes");
  await button("Filter").click();
  await see("labels.csv");
  expect(await page.getByLabel("Private ones").inputValue()).toBe("yes");
  await expectAccessible();

  await follow("Events");
  await page.getByLabel("Type").fill("evaluation.finished");
  await page.keyboard.press("Enter");
  const types = () => page.locator("tbody button").allInnerTexts();
  const expected = report.evaluations[0].attempts.map(() => "evaluation.finished");
  await expect.poll(types, { timeout: 60_000 }).toEqual(expected);
  await button("Verify the store").click();
  await see("Every hash and the event chain are sound");
  await expectAccessible();

  await follow("Walls");
  await page.getByRole("heading", { name: "Jail" }).waitFor();
  expect(await page.getByText("Stands", { exact: true }).count()).toBeGreaterThanOrEqual(3);
  await expectAccessible();
  expect(faults).toEqual([]);
});

test("another process's run is watched live, paused, resumed and cancelled", async () => {
  const { kernel, faults, see, follow, decide } = await visit();
  const wait = { input_schema: { ms: "integer" }, body: "await new Promise((go) => setTimeout(go, inputs.ms));" };
  const code = pluginFiles("acme.slow", { "slow.wait": wait }, { limits: { timeout_ms: 600_000 } });
  const steps = [
    { id: "quick", capability: "slow.wait", inputs: { ms: 0 } },
    { id: "endless", capability: "slow.wait", inputs: { ms: 590_000 }, after: ["quick"] },
  ];
  const running = kernel.run(contract({ plugins: ["./code"], steps }, inFolder(code)));
  await follow("Runs");
  await follow("trial");
  await see("1 step finished");
  await see("endless");
  await decide("Pause");
  const { runId, status } = await running;
  expect(status).toBe("paused");
  await decide("Resume");
  expect((await kernel.runs.show(runId)).status).toBe("running");
  await decide("Cancel run");
  await see("Cancelled");
  expect((await kernel.runs.show(runId)).status).toBe("cancelled");
  expect(faults).toEqual([]);
});

test("a plugin with markup in its name, description, logs, errors and artifacts runs no script", async () => {
  const { kernel, page, context, origin, faults, see, follow, button, decide } = await visit();
  let ran = 0;
  await context.exposeFunction("ran", () => ran++);
  const markup = '"><img id=planted src=x onerror=ran()><script>ran()</script>';
  const svg =
    '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40" onload="ran()"><script>ran()</script></svg>';
  const artifacts = [
    { name: "page.html", content: markup, metadata: { [markup]: markup } },
    { name: "picture.svg", content: svg },
    { name: "table.csv", content: `a,b\n${markup.slice(2)},2` },
    { name: "<img id=planted src=x onerror=ran()>.json", content: JSON.stringify({ markup }) },
  ];
  const text = JSON.stringify(markup);
  const handlers = {
    "marked.make": {
      ...{ description: markup, input_guidance: markup, example: { word: markup } },
      input_schema: { word: { type: "string", description: markup } },
      body: `console.log(${text}, "a\\u202eb"); return { observations: inputs, artifacts: ${JSON.stringify(artifacts)} };`,
    },
    "marked.fail": `throw new Error(${text});`,
  };
  const about = { name: markup, description: markup, author: markup, deprecated: markup };
  const expectText = async (within = page.locator("main")) => {
    await within.getByText("onerror=ran()").first().waitFor();
    expect(await page.locator("#planted, main script, iframe, object, embed").count()).toBe(0);
  };

  await follow("Install a plugin");
  await page.locator("[type=file]").setInputFiles(await chosen(pluginFiles("acme.marked", handlers, about)));
  await expectText();
  await button("Install").click();
  await decide("Enable");
  await expectText();
  await follow("Try marked.fail");
  await button("Call").click();
  await expectText(page.getByRole("alert"));
  await page.getByLabel("Capability").selectOption("marked.make");
  await page.getByLabel("word").waitFor();
  await button("Call").click();
  await expectText(page.getByRole("region", { name: "Logs" }));
  await see("a\\u202eb");

  const { items } = await kernel.inspect.artifacts();
  expect(items).toHaveLength(4);
  for (const { id, name } of items) {
    await page.goto(`${origin}/artifacts/${id}`);
    if (name.endsWith(".svg")) await page.getByAltText(name).evaluate((image) => image.decode());
    else await expectText(page.getByRole("region", { name: "Preview" }));
    await Promise.all([page.waitForEvent("download"), button("Download").click()]);
  }
  for (const path of ["/", "/artifacts", "/events"]) {
    await page.goto(origin + path);
    await expectText();
  }
  expect([ran, faults]).toEqual([0, []]);

  // The markup is live where nothing guards it, and the policy would stop a page that tried to parse it.
  await expect(page.evaluate((html) => document.body.insertAdjacentHTML("beforeend", html), markup)).rejects.toThrow();
  await (await context.newPage()).setContent(markup + svg);
  await expect.poll(() => ran, { timeout: 60_000 }).toBeGreaterThan(0);
});

test("the token leaves the address bar, lasts through a reload, and is in no request's address or cookie", async () => {
  const { page, context, url, origin, see, follow } = await visit();
  const token = url.split("=")[1];
  expect(page.url()).toBe(`${origin}/`);
  const sent = [];
  page.on("response", (answer) => sent.push(answer.request()));
  await follow("Runs");
  await see("No runs yet");
  await page.reload();
  await see("No runs yet");
  const requests = await Promise.all(sent.map(async (request) => [request.url(), await request.allHeaders()]));
  expect(requests.some(([, { authorization }]) => authorization === `Bearer ${token}`)).toBe(true);
  for (const [address, { authorization, ...others }] of requests) {
    expect(address + JSON.stringify(others)).not.toContain(token);
    expect(others).not.toHaveProperty("referer");
  }
  expect(await context.cookies()).toEqual([]);

  const tab = await context.newPage();
  await tab.goto(`${origin}/runs#token=wrong`);
  await tab.getByText("No runs yet").waitFor();

  // The same server under another name is another origin, so it has no token until it is given one.
  await tab.goto(origin.replace("127.0.0.1", "localhost"));
  await tab.getByText("does not have the console's token").waitFor();
  await tab.goto(url.replace("127.0.0.1", "localhost"));
  await tab.getByRole("heading", { name: "Built in" }).waitFor();
});

test("the keyboard skips to the content, and a dialog gives the focus back", async () => {
  const { kernel, page, follow, button } = await visit();
  const focused = () => page.evaluate(() => document.activeElement.textContent);
  for (const key of ["Tab", "Enter", "Tab"]) await page.keyboard.press(key);
  expect(await focused()).toBe("Install a plugin");

  await kernel.plugins.install(plugin("acme.plain", { "plain.do": "" }));
  await follow("acme.plain");
  await button("Remove").press("Enter");
  await page.getByRole("dialog").waitFor();
  expect(await focused()).toBe("Go back");
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect(await focused()).toBe("Remove");
});

test("with 1,000 runs and 100,000 artifacts, lists are paged and a 1,000-step run's page stays small", async () => {
  const { kernel, page, origin, faults, see, follow, button } = await visit();
  const store = await Store.open(kernel.dataDir, DEFAULT_LIMITS);
  const root = await kernel.artifacts.put({ name: "root.txt", content: "x" });
  await store.write(() => {
    for (let run = 0; run < 1_000; run++) {
      const { id } = store.runs.create({ name: `old-${run}`, plugins: [], contract: {} });
      const drafts = Array.from({ length: 100 }, (_, at) => ({ name: `file-${run * 100 + at}.txt`, content: root }));
      store.artifacts.add(
        drafts.map((draft) => ({ ...draft, unscopedParents: [root.id] })),
        scopeOf({ runId: id }),
      );
      store.runs.update(id, { status: "succeeded" });
    }
  });
  await store.close();
  const echo = { input_schema: { n: "integer" }, metrics: ["n"], body: "return { metrics: inputs };" };
  const sweep = { id: "echo", capability: "echo.n", for_each: Array.from({ length: 1_000 }, (_, n) => ({ n })) };
  const code = inFolder(pluginFiles("acme.echo", { "echo.n": echo }));
  expect((await kernel.run(contract({ plugins: ["./code"], steps: [sweep] }, code))).stepCount).toBe(1_000);

  const expectOnePage = async (first) => {
    await page.locator("tbody tr").first().getByText(first, { exact: true }).waitFor();
    expect(await page.locator("tbody tr").count()).toBe(50);
    expect(await page.locator("*").count()).toBeLessThan(1_500);
  };
  await follow("Artifacts");
  await expectOnePage("file-99999.txt");
  await button("Older").click();
  await expectOnePage("file-99949.txt");
  await page.goto(`${origin}/artifacts/${root.id}`);
  await see("supplied · more");
  await follow("Runs");
  await expectOnePage("trial");
  await button("Older").click();
  await expectOnePage("old-950");
  await page.goBack();
  await follow("trial");
  await expectOnePage("echo[1]");
  await button("Latest").click();
  await expectOnePage("echo[951]");
  await button("Earlier").click();
  await expectOnePage("echo[901]");
  await button("echo[950]").click();
  await page.getByRole("region", { name: "Inputs" }).getByText("949").waitFor();
  await follow("Events");
  await expectOnePage("run.ended");
  expect(faults).toEqual([]);
});
