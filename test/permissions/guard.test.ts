import { expect, test } from "vitest";
import { EVALUATOR, open, plugin } from "../support/kernel.ts";

const api = { read: () => "read", write: () => "write", hidden: () => "hidden" };
const DECLARED = { permissions: ["user_data_access"], api: ["read", "write"] };
const TRY_ALL = `const all = ["read", "write", "hidden"].map((name) => ctx.api(name).catch(() => []));
  return { observations: { allowed: (await Promise.all(all)).flat() } };`;

async function allowed(options, grants, who) {
  const kernel = await open({
    api,
    ...options,
    plugins: [{ path: plugin("acme.app", { run: TRY_ALL }, DECLARED), grants }],
  });
  return (await kernel.call("run", {}, who)).observations.allowed;
}

const logged = async (kernel, type) =>
  (await kernel.inspect.events({ type, limit: 1000 })).items.map(({ data }) => data);

test("safeMode is on by default, and off it grants just what is declared", async () => {
  expect(await allowed({}, [])).toEqual([]);
  expect(await allowed({ safeMode: false }, [])).toEqual(["read", "write"]);
});

test("safeMode takes only true or false", async () => {
  await expect(open({ safeMode: "false" })).rejects.toThrow("safeMode must be true or false");
});

test("each grant keeps its own targets and user", async () => {
  const grants = [
    { permission: "user_data_access", targets: ["read"] },
    { permission: "user_data_access", targets: ["write"], userId: "ada" },
  ];
  expect(await allowed({}, grants, { userId: "ada" })).toEqual(["read", "write"]);
  expect(await allowed({}, grants, { userId: "bo" })).toEqual(["read"]);
});

test("the event log counts every use and refusal, and a plugin cannot flood it", async () => {
  const run = `await Promise.all(Array.from({ length: 500 }, (_, n) => ctx.api("read").then(() => ctx.api("x" + n)).catch(() => {})));`;
  const kernel = await open({ api, safeMode: false, plugins: [plugin("acme.app", { run }, DECLARED)] });
  await kernel.call("run");
  const [used, refused] = [await logged(kernel, "permission.used"), await logged(kernel, "permission.refused")];
  const total = (events) => events.reduce((sum, { count }) => sum + count, 0);
  expect([total(used), total(refused)]).toEqual([500, 500]);
  expect(used[0]).toMatchObject({ permission: "user_data_access", target: "read", digest: expect.any(String) });
  expect(used.length + refused.length).toBeLessThan(150);
  expect((await kernel.verify()).ok).toBe(true);
});

test("an evaluator cannot spell its targets out in the event log", async () => {
  const judge = "await ctx.api(await ctx.evaluation.targets.labels.text());";
  const kernel = await open({ api, plugins: [{ path: plugin("acme.judge", { judge }, EVALUATOR), trust: true }] });
  await kernel.evaluations.create({
    id: "e",
    evaluator: "judge",
    targets: { labels: { name: "l", content: "canary" } },
  });
  await kernel.call("judge", { evaluation_id: "e" });
  expect(await logged(kernel, "permission.refused")).toMatchObject([{ permission: "user_data_access", target: null }]);
});
