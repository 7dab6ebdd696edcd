import { afterEach, expect, test, vi } from "vitest";
import { create, errors, submit } from "../evaluations/support.ts";
import { code } from "../store/support.ts";
import { pluginFiles } from "../support/kernel.ts";
import { customer, said } from "../tenants/support.ts";
import { served } from "./support.ts";

const NOON = Date.UTC(2030, 0, 15, 12);
const DAY = 86_400_000;
afterEach(() => vi.useRealTimers());

test("reading a leaderboard never closes it or scores a held-back row, even past its time", async () => {
  vi.useFakeTimers({ toFake: ["Date"], now: NOON });
  const { kernel, read, change } = await served();
  await create(kernel, { closesAt: NOON + DAY });
  await submit(kernel, "ann", errors(1, 77.25));
  const expectFeedbackAlone = async () => {
    const { json, text } = await read("evaluation", { id: "prices" });
    expect(json).toMatchObject({ isFinal: false, items: [{ userId: "ann", metrics: { rmse: 1 }, rows: 10 }] });
    expect(text).not.toContain("77.25");
    expect((await kernel.evaluations.results("prices"))[0].final).toBeUndefined();
    return json;
  };
  await change("scoreFinals", { id: "prices" });
  expect((await expectFeedbackAlone()).closedAt).toBeUndefined();

  vi.setSystemTime(NOON + DAY);
  expect((await expectFeedbackAlone()).closedAt).toBe("2030-01-16T12:00:00.000Z");
  await change("scoreFinals", { id: "prices" });
  const { entries, isFinal } = await kernel.inspect.leaderboard("prices");
  expect([isFinal, entries[0].final.rmse]).toEqual([true, 77.25]);
  expect(entries).toEqual(await kernel.evaluations.leaderboard("prices"));
});

test("reading a tenant creates none, and brings back none that was removed", async () => {
  const { kernel, read } = await served({ engine: false });
  await kernel.tenants.set("red");
  expect((await read("tenant", { id: "red" })).json).toMatchObject({ id: "red", spent: [], usage: { calls: 0 } });
  await kernel.tenants.remove("red");
  for (const id of ["red", "mistyped"]) {
    for (const name of ["tenant", "logs"])
      expect((await read(name, { id })).json.error).toMatchObject(code("NOT_FOUND", /no tenant/));
  }
  expect(await kernel.tenants.list()).toEqual([]);
});

test("a tenant's quota counts the calls of this period, and its usage all of them", async () => {
  vi.useFakeTimers({ toFake: ["Date"], now: NOON });
  const { kernel } = await served();
  const red = await customer(kernel, "red");
  await kernel.tenants.set("red", { quota: { calls: 2, per: "day" } });
  const shown = async () => {
    const { usage, spent, resetsAt } = await kernel.tenants.show("red");
    return [usage.calls, spent, resetsAt];
  };
  for (const _ of [1, 2]) await red.call("notes.who");
  expect(await said(red, "notes.who")).toBe("BUDGET_EXCEEDED");
  expect(await shown()).toEqual([2, [{ name: "calls", used: 2, limit: 2 }], "2030-01-16T00:00:00.000Z"]);
  vi.setSystemTime(NOON + DAY);
  await red.call("notes.who");
  expect(await shown()).toEqual([3, [{ name: "calls", used: 1, limit: 2 }], "2030-01-17T00:00:00.000Z"]);
});

test("a yes to the account of one grant is a yes to no other", async () => {
  const { kernel, read, change } = await served({ engine: false });
  const [own, other] = ["a.localhost:1", "b.localhost:1"];
  const secrets = { key: { hosts: ["a.localhost"], header: "X-Key" } };
  const manifest = { permissions: ["network_access"], network: ["*.localhost"], secrets };
  const { id, digest } = await kernel.plugins.install({ files: pluginFiles("acme.net", { get: "" }, manifest) });
  const asked = { id, permission: "network_access", targets: [own] };
  const plan = async (more) => (await read("plan", { ...asked, command: "grant", ...more })).json;
  const { effects } = await plan();
  expect(effects).toContain("Its requests there may carry the secret key.");
  expect((await plan({ targets: [other] })).effects.join()).not.toContain("secret");
  expect((await plan({ permission: "llm_call" })).error.message).toContain("does not declare llm_call");

  for (const targets of [[other], [own, other], ["*.localhost:1"], ["a.localhost"], undefined])
    expect((await change("grant", { ...asked, digest, effects, targets })).json.error.code).toBe("CONFLICT");
  expect((await kernel.plugins.show(id)).grants).toEqual([]);
  const { json } = await change("grant", { ...asked, digest, effects });
  expect(json.grants).toEqual([{ permission: "network_access", targets: [own] }]);
});
