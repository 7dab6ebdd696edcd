import { join } from "node:path";
import { expect, test } from "vitest";
import { folder, writeFiles } from "../support/files.ts";
import { cli, open, plugin, pluginFiles } from "../support/kernel.ts";
import { answer, ID, latch, refusal, release, serve, storedFiles } from "./support.ts";

const PAUSE = "await new Promise((done) => setTimeout(done, 5));";

test("a plugin waits for enable, and can be disabled, updated, rolled back and removed", async () => {
  const kernel = await open();
  const { plugins } = kernel;
  expect(await plugins.install(release("1.0.0"))).toMatchObject({ id: ID, needsEnable: true, update: null });
  expect(await answer(kernel)).toBe("UNAVAILABLE");
  await plugins.enable(ID);
  expect(await answer(kernel)).toBe("1.0.0");
  await expect(plugins.rollback(ID)).rejects.toMatchObject(refusal("NOT_FOUND", /no earlier version/));
  await plugins.disable(ID);
  expect(await answer(kernel)).toBe("UNAVAILABLE");
  await plugins.enable(ID);

  await plugins.install(release("1.1.0"));
  expect(await answer(kernel)).toBe("1.0.0");
  expect(await plugins.enable(ID)).toMatchObject({ version: "1.1.0", replaced: "1.0.0", keptAuthority: false });
  expect(await answer(kernel)).toBe("1.1.0");
  await plugins.rollback(ID);
  expect(await answer(kernel)).toBe("1.0.0");
  expect(await plugins.remove(ID)).toEqual({
    id: ID,
    versions: ["1.0.0", "1.1.0"],
    effects: expect.arrayContaining([expect.stringContaining("erases 1.0.0 and 1.1.0")]),
  });
  expect(await answer(kernel)).toBe("NOT_FOUND");
  expect(await kernel.verify()).toEqual({ ok: true, problems: [] });
});

test("the same version with other content, or a break with no major version, is refused and leaves nothing", async () => {
  const kernel = await open();
  const { plugins } = kernel;
  await serve(kernel, release("1.0.0"));
  const before = [storedFiles(kernel), await plugins.show(ID)];
  const renamed = (version) => ({ files: pluginFiles(ID, { "echo.shout": "" }, { version }) });
  await expect(plugins.install(release("1.0.0", {}, "1;"))).rejects.toMatchObject(refusal("CONFLICT", /other content/));
  await expect(plugins.install(renamed("1.1.0"))).rejects.toMatchObject(
    refusal("INVALID_PACKAGE", /echo\.say was removed.*2\.0\.0/s),
  );
  expect([storedFiles(kernel), await plugins.show(ID)]).toEqual(before);
  expect(await plugins.install(release("1.0.0"))).toMatchObject({ needsEnable: false });
  const { update } = await plugins.install(renamed("2.0.0"));
  expect(update.capabilities).toEqual({ added: ["echo.shout"], removed: ["echo.say"], changed: [] });
});

test("a version that fails to load leaves the old one serving", async () => {
  const kernel = await open();
  await serve(kernel, release("1.0.0"));
  await expect(
    serve(kernel, release("1.0.1", { methods: "start() { throw new Error('no model'); }" })),
  ).rejects.toMatchObject(refusal("LOAD_FAILED", /1\.0\.0 goes on serving.*no model/s));
  expect(await answer(kernel)).toBe("1.0.0");
  expect(await kernel.plugins.show(ID)).toMatchObject({
    status: "enabled",
    pending: { failure: expect.stringContaining("no model") },
  });
});

test("a plugin whose top level loops for ever installs, and fails to enable with a clear error", async () => {
  const kernel = await open();
  await kernel.plugins.install(release("1.0.0", { top: "for (;;);", limits: { timeout_ms: 1000 } }));
  await expect(kernel.plugins.enable(ID)).rejects.toMatchObject(
    refusal("LOAD_FAILED", /did not get through its top level and start\(\) \(TIMEOUT\)/),
  );
  expect(await answer(kernel)).toBe("UNAVAILABLE");
  expect(await kernel.plugins.show(ID)).toMatchObject({ status: "error", problem: expect.stringContaining("TIMEOUT") });
});

test("an installed plugin is a copy, which edits to its folder do not change", async () => {
  const kernel = await open();
  const dir = folder(release("1.0.0").files);
  await kernel.plugins.install(dir);
  writeFiles(dir, { "index.ts": release("9.9.9").files["index.ts"] });
  await kernel.plugins.enable(ID);
  expect(await answer(kernel)).toBe("1.0.0");
});

test("a call in flight finishes on the old code", async () => {
  const [entered, gate] = [latch(), latch()];
  const kernel = await open({
    api: {
      wait() {
        entered.open();
        return gate.opened;
      },
    },
  });
  const waits = { permissions: ["user_data_access"], api: ["wait"] };
  await serve(kernel, release("1.0.0", waits, 'await ctx.api("wait", {});'));
  await kernel.plugins.grant(ID, "user_data_access");
  const inFlight = answer(kernel);
  await entered.opened;
  await serve(kernel, release("1.1.0"));
  expect(await answer(kernel)).toBe("1.1.0");
  gate.open();
  expect(await inFlight).toBe("1.0.0");
});

test("an update and a rollback by the command line, under steady load, lose no call", async () => {
  const kernel = await open();
  const run = async (...args) => expect((await cli(["plugins", ...args, "--data-dir", kernel.dataDir])).status).toBe(0);
  await serve(kernel, release("1.0.0", {}, PAUSE));
  let isDone = false;
  const callers = Array.from({ length: 8 }, async (_, index) => {
    const seen = [];
    while (!isDone) {
      const version = await answer(kernel, { userId: `u${index % 2}` });
      if (version !== seen.at(-1)) seen.push(version);
    }
    return seen;
  });
  try {
    await run("install", folder(release("1.1.0", {}, PAUSE).files));
    await run("enable", ID);
    expect(await answer(kernel)).toBe("1.1.0");
    await run("rollback", ID);
    expect(await answer(kernel)).toBe("1.0.0");
  } finally {
    isDone = true;
  }
  const seen = await Promise.all(callers);
  expect(new Set(seen.flat())).toEqual(new Set(["1.0.0", "1.1.0"]));
});

test("an idle kernel hears of what another kernel enables and disables", async () => {
  const idle = await open();
  const heard = [];
  for (const event of ["plugin.registered", "plugin.unregistered"]) {
    idle.on(event, ({ pluginId }) => void (pluginId === ID && heard.push(event)));
  }
  const other = await open({ dataDir: idle.dataDir });
  await serve(other, release("1.0.0"));
  await expect.poll(() => heard, { timeout: 20_000 }).toEqual(["plugin.registered"]);
  await other.plugins.disable(ID);
  await expect.poll(() => heard, { timeout: 20_000 }).toEqual(["plugin.registered", "plugin.unregistered"]);
});

test("a run keeps the version that it began with", async () => {
  const kernel = await open();
  await serve(kernel, release("1.0.0"));
  const stop = kernel.on("call.before", async () => {
    stop();
    await serve(kernel, release("1.1.0"));
  });
  const steps = "steps:\n  - { id: one, capability: echo.say }\n  - { id: two, capability: echo.say }\n";
  const report = await kernel.run(join(folder({ "run.yaml": `name: twice\n${steps}` }), "run.yaml"));
  expect(await answer(kernel)).toBe("1.1.0");
  const { steps: kept } = await kernel.runs.show(report.runId);
  expect(kept.map(({ observations }) => observations.version)).toEqual(["1.0.0", "1.0.0"]);
});

test("no plugin takes a built-in's names, or another plugin's capability or alias", async () => {
  const kernel = await open();
  const { plugins } = kernel;
  for (const id of ["glovebox.eval", "glovebox.future", "Glovebox.eval"]) {
    const files = pluginFiles(id, { "mine.run": "" });
    const reserved = refusal("CONFLICT", /is reserved/);
    await expect(plugins.install({ files })).rejects.toMatchObject(reserved);
    await expect(plugins.load({ files })).rejects.toMatchObject(reserved);
    await expect(open({ plugins: [folder(files)] })).rejects.toMatchObject(reserved);
  }
  await expect(plugins.install({ files: pluginFiles("thief", { "eval.classification": "" }) })).rejects.toMatchObject(
    refusal("CONFLICT", /built-in plugin glovebox\.eval/),
  );
  await serve(kernel, release("1.0.0"));
  await plugins.install({ files: pluginFiles("thief", { "thief.say": { body: "", aliases: ["echo.say"] } }) });
  await expect(plugins.enable("thief")).rejects.toMatchObject(refusal("CONFLICT", /echo\.say of thief is taken by/));
  expect(await answer(kernel)).toBe("1.0.0");
  await expect(plugins.disable("glovebox.eval")).rejects.toMatchObject(refusal("INVALID_INPUT", /is built in/));
});

test("of two plugins that race for one name, one gets it", async () => {
  const one = await open();
  const two = await open({ dataDir: one.dataDir });
  for (const id of ["a", "b"]) await one.plugins.install({ files: pluginFiles(id, { "same.name": "" }) });
  const outcomes = await Promise.allSettled([one.plugins.enable("a"), two.plugins.enable("b")]);
  expect(outcomes.map(({ reason }) => reason?.code ?? "enabled").sort()).toEqual(["CONFLICT", "enabled"]);
});

test("a plugin is not enabled before what it depends on", async () => {
  const kernel = await open();
  await kernel.plugins.install({ files: pluginFiles("user", { "user.run": "" }, { dependencies: [`${ID}@^1`] }) });
  await expect(kernel.plugins.enable("user")).rejects.toMatchObject(refusal("UNAVAILABLE", /depends on acme\.echo/));
  await serve(kernel, release("1.0.0"));
  await kernel.plugins.enable("user");
  expect((await kernel.call("user.run")).success).toBe(true);
});

test("once disable has resolved, the very next call of a busy kernel is refused", async () => {
  const operator = await open();
  await operator.plugins.install(plugin("busy", { work: "" }));
  const busy = await open({ dataDir: operator.dataDir });
  for (let round = 0; round < 3; round++) {
    await operator.plugins.enable("busy");
    expect((await busy.call("work")).success).toBe(true);
    expect((await busy.call("work")).success).toBe(true);
    await operator.plugins.disable("busy");
    expect((await busy.call("work")).error.code).toBe("UNAVAILABLE");
  }
});
