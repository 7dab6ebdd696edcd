import { direct, sandboxed } from "glovebox/testing";
import { expect, onTestFinished, test } from "vitest";
import plugin from "./index.ts";

const stats = await direct(plugin, import.meta.dirname);

test("manifest: it declares its capability, its metric and its entry point", () => {
  expect(stats.manifest).toMatchObject({
    entrypoint: "index.ts",
    permissions: [],
    capabilities: [{ id: "stats.mean", metrics: ["mean"] }],
  });
});

test.each([
  [[1, 2, 6], { metrics: { mean: 3 } }],
  [[-4], { metrics: { mean: -4 } }],
  [[], { error: { code: "PLUGIN_FAILED", pluginCode: "EMPTY" } }],
  [["1"], { error: { code: "INVALID_INPUT" } }],
])("unit: %j gives %j", async (values, expected) => {
  expect(await stats.call("stats.mean", { values })).toMatchObject(expected);
});

async function inSandbox() {
  const loaded = await sandboxed(import.meta.dirname);
  onTestFinished(() => loaded.close());
  return loaded;
}

test("registry: a kernel finds it in its folder, and calls it", async () => {
  const { kernel } = await inSandbox();
  expect(await kernel.plugins.list()).toContainEqual(expect.objectContaining({ id: "acme.stats", status: "enabled" }));
  expect((await kernel.call("stats.mean", { values: [1, 2, 6] })).metrics).toEqual({ mean: 3 });
});
