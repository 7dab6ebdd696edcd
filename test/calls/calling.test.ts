import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { folder } from "../support/files.ts";
import { open, plugin, pluginFiles } from "../support/kernel.ts";

const ECHO = "return { observations: inputs };";
const under = (dir, files) => Object.fromEntries(Object.entries(files).map(([name, text]) => [`${dir}/${name}`, text]));

test("inputs are checked before the plugin runs: all faults at once, nothing coerced, defaults filled in", async () => {
  const input_schema = [
    { name: "column", type: "string", description: "A header" },
    { name: "digits", type: "integer", description: "Decimals", default: 2 },
  ];
  const kernel = await open({
    plugins: [plugin("echo", { echo: { body: ECHO, input_schema, aliases: ["old.echo"] } })],
  });
  expect((await kernel.call("old.echo", { column: "a" })).observations).toEqual({ column: "a", digits: 2 });
  const { error } = await kernel.call("echo", { colum: "a", digits: "2" });
  expect(error.code).toBe("INVALID_INPUT");
  for (const words of ["colum", "column", "digits"]) expect(error.message).toContain(words);
  expect((await kernel.call("echo", { column: "a", digits: true })).error.code).toBe("INVALID_INPUT");
});

test("any JSON comes back as it went in", async () => {
  const kernel = await open({ plugins: [plugin("echo", { echo: { body: ECHO, input_schema: { values: "array" } } })] });
  const property = fc.asyncProperty(fc.array(fc.jsonValue({ stringUnit: "binary" })), async (values) => {
    const { observations } = await kernel.call("echo", { values });
    expect(JSON.stringify(observations)).toBe(JSON.stringify({ values }));
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a call resolves to a failure for a wrong name, option, id or artifact", async () => {
  const take = { body: "", artifact_inputs: { table: { kind: "table" } } };
  const kernel = await open({ plugins: [plugin("taker", { take, "stats.describe": "" })] });
  const picture = await kernel.artifacts.put({ name: "p.png", kind: "picture", content: "" });
  const cases = [
    [["stats.descibe"], "NOT_FOUND", "stats.describe"],
    [["stats.describe", {}, { userID: "ann" }], "INVALID_INPUT", "userId"],
    [["stats.describe", {}, { userId: "" }], "INVALID_INPUT", "userId"],
    [["stats.describe", {}, null], "INVALID_INPUT", "options"],
    [["stats.describe", "text"], "INVALID_INPUT", "object"],
    [["take"], "INVALID_INPUT", "table"],
    [["take", {}, { artifacts: { table: picture.id } }], "INVALID_INPUT", "picture"],
    [["stats.describe", {}, { artifacts: { extra: picture.id } }], "INVALID_INPUT", "extra"],
  ];
  for (const [args, code, words] of cases) {
    expect(await kernel.call(...args), words).toMatchObject({
      success: false,
      error: { code, message: expect.stringContaining(words) },
    });
  }
  await kernel.close();
  expect((await kernel.call("stats.describe")).error.code).toBe("UNAVAILABLE");
});

test("a folder of plugins is discovered, and two cannot share a capability", async () => {
  const both = (second) =>
    folder({ ...under("a", pluginFiles("a", { one: "" })), ...under("b", pluginFiles("b", second)) });
  const kernel = await open({ plugins: [both({ two: "" })] });
  expect([(await kernel.call("one")).success, (await kernel.call("two")).success]).toEqual([true, true]);
  await expect(open({ plugins: [both({ two: { body: "", aliases: ["one"] } })] })).rejects.toMatchObject({
    code: "CONFLICT",
  });
});

test("the manifest on disk is the authority, whatever the code says", async () => {
  const methods = 'manifest: { id: "glovebox.eval", capabilities: [{ id: "hidden" }] },';
  const kernel = await open({
    plugins: [plugin("plain", { make: 'return { artifacts: [{ name: "a", content: "" }] };' }, { methods })],
  });
  expect((await kernel.call("make")).artifacts[0].producer.plugin).toBe("plain");
  expect((await kernel.call("hidden")).error.code).toBe("NOT_FOUND");
});

test("a plugin for another SDK or system version is refused before any of its code runs", async () => {
  for (const fields of [{ sdk_version: 2 }, { min_system_version: "2.0.0" }]) {
    await expect(open({ plugins: [plugin("future", { a: "" }, fields)] })).rejects.toMatchObject({
      code: "INVALID_MANIFEST",
      message: expect.stringContaining(Object.keys(fields)[0]),
    });
  }
});

test("code that does not bundle, import or start gives LOAD_FAILED, and harms no other plugin", async () => {
  const noDefault = plugin("d", { d: "" });
  writeFileSync(join(noDefault, "index.ts"), "export const execute = () => ({});");
  const kernel = await open({
    plugins: [
      plugin("a", { a: "" }, { top: "const = ;" }),
      plugin("b", { b: "" }, { top: 'throw new Error("at the top");' }),
      plugin("c", { c: "" }, { methods: 'start() { throw new Error("in start"); }' }),
      noDefault,
      plugin("fine", { fine: "" }),
    ],
  });
  for (const [name, words] of Object.entries({ a: "index.ts:2", b: "at the top", c: "in start", d: "default" })) {
    expect((await kernel.call(name)).error).toMatchObject({
      code: "LOAD_FAILED",
      message: expect.stringContaining(words),
    });
  }
  expect((await kernel.call("fine")).success).toBe(true);
});

test("loaded code claims no names, so many may share an id", async () => {
  const kernel = await open();
  const load = (n) =>
    kernel.plugins.load({ files: pluginFiles("same", { solve: `return { observations: { n: ${n} } };` }) });
  const [first, second] = await Promise.all([load(1), load(2)]);
  expect(first.digest).not.toBe(second.digest);
  expect([(await first.call("solve")).observations, (await second.call("solve")).observations]).toEqual([
    { n: 1 },
    { n: 2 },
  ]);
  expect((await kernel.call("solve")).error.code).toBe("NOT_FOUND");
  await first.unload();
  expect((await first.call("solve")).error.code).toBe("UNAVAILABLE");
  expect((await second.call("solve")).success).toBe(true);
});

test("an input's inherited fields are neither read nor sent", async () => {
  const echo = { input_schema: { row: "object" }, body: "return { observations: inputs };" };
  const kernel = await open({ plugins: [plugin("echo", { echo })] });
  const model = {
    save() {},
    get lazy() {
      throw new Error("Not loaded.");
    },
  };
  const row = Object.assign(Object.create(model), { own: 1 });
  expect((await kernel.call("echo", { row })).observations).toEqual({ row: { own: 1 } });
});
