import { direct, sandboxed } from "glovebox/testing";
import { afterAll, expect, test } from "vitest";
import plugin from "./index.ts";

// The first runs in this process, where a debugger sees it. The second runs behind the real walls.
const here = await direct(plugin, import.meta.dirname);
const walled = await sandboxed(import.meta.dirname);
afterAll(() => Promise.all([here.close(), walled.close()]));

test("it counts words, whatever their letter case", async () => {
  const result = await here.call("PLUGIN_ID.count", { text: "To be, or not to be", top: 2 });
  expect(result).toMatchObject({ metrics: { words: 6 }, observations: { commonest: ["to", "be"] } });
});

test("it refuses a negative top", async () => {
  const { error } = await here.call("PLUGIN_ID.count", { text: "", top: -1 });
  expect(error).toMatchObject({ code: "PLUGIN_FAILED", pluginCode: "BAD_TOP" });
});

test("it stores the counts as an artifact", async () => {
  const { artifacts } = await walled.call("PLUGIN_ID.count", { text: "la la" });
  expect(await artifacts[0]?.json()).toEqual([["la", 2]]);
}, 30_000);

test("the example contract is accepted", async () => {
  expect(await walled.run("contract.yaml")).toMatchObject({ status: "succeeded" });
}, 30_000);
