import { expect, test } from "vitest";
import { open, pluginFiles } from "../support/kernel.ts";
import { answer, ID, release, serve } from "./support.ts";

const statusOf = async (kernel) => (await kernel.plugins.list()).find(({ id }) => id === ID).status;

/** Each status in turn, while `work` goes on and once after it. */
async function statusesDuring(kernel, work) {
  const seen = new Set();
  let isDone = false;
  const done = work.finally(() => {
    isDone = true;
  });
  while (!isDone) {
    seen.add(await statusOf(kernel));
    await new Promise((resolve) => setTimeout(resolve, 2));
  }
  await done;
  return [...seen.add(await statusOf(kernel))];
}

test("a plugin goes from disabled to deprecated through every status but error", async () => {
  const kernel = await open();
  const { plugins } = kernel;
  await plugins.install(release("1.0.0"));
  expect(await statusOf(kernel)).toBe("disabled");
  expect(await statusesDuring(kernel, plugins.enable(ID))).toEqual(["loading", "initializing", "enabled"]);
  await plugins.install(release("1.1.0", { deprecated: "Use acme.shout." }));
  expect(await statusOf(kernel)).toBe("enabled");
  expect(await statusesDuring(kernel, plugins.enable(ID))).toEqual(["updating", "deprecated"]);
});

test("the status is error once a plugin has tripped for every recent user", async () => {
  const kernel = await open({ limits: { trialAfterMs: 600_000 } });
  await serve(kernel, release("1.0.0", {}, 'throw new Error("broken");'));
  await answer(kernel, { userId: "bob" });
  for (const [userId, status] of [
    ["ann", "enabled"],
    ["bob", "error"],
  ]) {
    for (let count = 0; count < 11; count++) await answer(kernel, { userId });
    expect([await answer(kernel, { userId }), await statusOf(kernel)]).toEqual(["UNAVAILABLE", status]);
  }
});

test("select with no user offers a tripped plugin again once its trial is due", async () => {
  const kernel = await open({ limits: { trialAfterMs: 600 } });
  await serve(kernel, release("1.0.0", {}, 'throw new Error("broken");'));
  const offered = async () => (await kernel.select("echo say")).map(({ capability }) => capability);
  await offered();
  for (let count = 0; count < 11; count++) await answer(kernel, { userId: "ann" });
  expect(await offered()).not.toContain("echo.say");
  await expect.poll(offered, { timeout: 10_000 }).toContain("echo.say");
  expect(await statusOf(kernel)).toBe("error");
});

test("list and show give each plugin's calls, failures, latency, cost, uses and refusals", async () => {
  const kernel = await open({ api: { read: () => 1, write: () => 2 } });
  const { plugins } = kernel;
  const body = "await new Promise((done) => setTimeout(done, 20)); await ctx.api(inputs.name, {});";
  const more = { permissions: ["user_data_access"], api: ["read", "write"], cost_per_call_usd: 0.1, tags: ["crm"] };
  await serve(kernel, { files: pluginFiles(ID, { use: { body, input_schema: { name: "string" } } }, more) });
  await plugins.grant(ID, "user_data_access", "read");
  for (const name of ["read", "read", "write", 4]) await kernel.call("use", { name });

  const [listed, ...others] = await plugins.list({ tag: "crm" });
  expect(others).toEqual([]);
  expect(listed).toMatchObject({ id: ID, calls: 4, failures: 2, costUsd: 0.3 });
  expect(listed.latencyMs.median).toBeGreaterThan(15);
  const shown = await plugins.show(ID);
  expect(shown).toMatchObject({
    ...listed,
    requests: [{ name: "user_data_access", text: expect.stringContaining("read, write"), isMet: true }],
    grants: [{ permission: "user_data_access", targets: ["read"] }],
    used: [{ permission: "user_data_access", target: "read", count: 2 }],
    refusals: [{ permission: "user_data_access", target: "write", count: 1 }],
  });
  expect(JSON.parse(JSON.stringify(shown))).toStrictEqual(shown);
  expect((await plugins.list({ type: "evaluator" })).map(({ id }) => id)).toEqual(["glovebox.eval"]);
});
