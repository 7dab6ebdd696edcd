import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { ROOT } from "../support/files.ts";
import { open, plugin } from "../support/kernel.ts";
import { observed, RUNTIMES } from "./support.ts";

/** Exports `add(i32, i32)`. */
const ADDER = Buffer.from("0061736d0100000001070160027f7f017f030201000707010361646400000a09010700200020016a0b", "hex");

describe.each(RUNTIMES)("in the %s runtime", (runtime, test) => {
  async function started(body, more = {}, fields = {}) {
    const dir = plugin("demo", { "demo.run": { body, ...fields } }, { runtime, ...more });
    symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"));
    return { dir, kernel: await open({ plugins: [dir] }) };
  }
  const resultOf = async (body, more = {}) => (await started(body, more)).kernel.call("demo.run");
  const seenBy = (body, more = {}) => observed(resultOf(body, more));

  test("timers, URL, TextEncoder, random values and Buffer work as in Node", async () => {
    const body = `return { observations: {
      late: await new Promise((resolve) => setTimeout(resolve, 5, "late")),
      url: new URL("../b?q=a b", "https://example.com/a/").href,
      text: [...new TextEncoder().encode("é")],
      random: new Set(crypto.getRandomValues(new Uint32Array(8))).size > 1,
      base64: Buffer.from("é").toString("base64"),
    } };`;
    expect(await seenBy(body)).toEqual({
      late: "late",
      url: "https://example.com/b?q=a%20b",
      text: [195, 169],
      random: true,
      base64: "w6k=",
    });
  });

  test("zod knows a valid URL from an invalid one", async () => {
    const body = `return { observations: { valid: ["https://example.com", "no"].map((text) => url().safeParse(text).success) } };`;
    expect(await seenBy(body, { top: 'import { url } from "zod/mini";' })).toEqual({ valid: [true, false] });
  });

  test("the bytes that ctx gives are a Uint8Array of the plugin's own realm", async () => {
    const body = `const { data } = ctx.resolvedArtifacts;
      const all = [await data.bytes(), await ctx.asset("a.txt")];
      for await (const chunk of data.stream()) all.push(chunk);
      return { observations: { all: all.map((bytes) => bytes instanceof Uint8Array && bytes.buffer instanceof ArrayBuffer) } };`;
    const more = { assets: ["a.txt"], files: { "a.txt": "asset" } };
    const { kernel } = await started(body, more, { artifact_inputs: { data: "table" } });
    const { id } = await kernel.artifacts.put({ name: "t.csv", type: "dataset", kind: "table", content: "a\n1\n" });
    expect(await observed(kernel.call("demo.run", {}, { artifacts: { data: id } }))).toEqual({
      all: [true, true, true],
    });
  });

  test("top-level await and WebAssembly's promises settle, and a .wasm import is a module", async () => {
    const top = `import adder from "./add.wasm";
      const early = await WebAssembly.instantiate(adder);
      await new Promise((resolve) => setTimeout(resolve, 1));`;
    const body = `const bytes = Uint8Array.from(${JSON.stringify([...ADDER])});
      const { instance } = await WebAssembly.instantiate(bytes);
      const modules = [adder, await WebAssembly.compile(bytes)].map((module) => module instanceof WebAssembly.Module);
      return { observations: { sums: [early.exports.add(1, 2), instance.exports.add(3, 4)], modules } };`;
    expect(await seenBy(body, { top, files: { "add.wasm": ADDER } })).toEqual({ sums: [3, 7], modules: [true, true] });
  });

  test("ES modules, CommonJS, JSON, import(), eval and new Function work together", async () => {
    const files = {
      "old.cjs": 'exports.name = require("path").basename("/a/" + require("./data.json").name);',
      "data.json": '{ "name": "json" }',
      "late.ts": 'export const late: string = await Promise.resolve("late");',
    };
    const top = 'import old from "./old.cjs"; import data from "./data.json" with { type: "json" };';
    const body = `const { late } = await import("./late.ts");
      const { sep } = await import("node:path");
      return { observations: { all: [old.name, data.name, late, sep, (0, eval)("1 + 1"), new Function("a", "return a * 2")(2)] } };`;
    expect(await seenBy(body, { top, files })).toEqual({ all: ["json", "json", "late", "/", 2, 4] });
  });

  test("a plugin may assign toString and extend Array.prototype, and no other scope sees it", async () => {
    const { kernel } = await started(`const before = typeof [].second;
      const own = {};
      own.toString = () => "mine";
      Array.prototype.second = function () { return this[1]; };
      return { observations: { before, own: String(own), second: [1, 2].second() } };`);
    const as = (userId) => observed(kernel.call("demo.run", {}, { userId, sessionId: "s" }));
    expect(await as("first")).toEqual({ before: "undefined", own: "mine", second: 2 });
    expect(await as("first")).toMatchObject({ before: "function" });
    expect(await as("second")).toMatchObject({ before: "undefined" });
  });

  test("a thrown error keeps its code, and its stack shows the TypeScript line and no path of the host", async () => {
    const lines = ["interface Row {", ...Array.from({ length: 7 }, (_, n) => `  field${n}: number;`), "}"];
    const top = `${lines.join("\n")}\nfunction first(rows: Row[]): Row {
      throw Object.assign(new Error("No rows."), { code: "NO_ROWS" });\n}`;
    const { error } = await resultOf('await null; new URLSearchParams("a=1").forEach(() => first([]));', { top });
    expect(error).toMatchObject({ code: "PLUGIN_THREW", pluginCode: "NO_ROWS" });
    expect(error.stack).toMatch(/at first \(index\.ts:12:\d+\)/);
    expect(error.stack).not.toMatch(/[/\\]/);
  });

  test("a stack that the plugin reads itself holds no path of the host", async () => {
    const body = `const stacks = [new Error().stack];
      try { new URL("no"); } catch (error) { stacks.push(error.stack); }
      stacks.push(await new Promise((resolve) => setTimeout(() => resolve(new Error().stack))));
      return { observations: { stacks } };`;
    const { dir, kernel } = await started(body);
    const { stacks } = await observed(kernel.call("demo.run"));
    for (const stack of stacks) {
      expect(stack).toContain(" at ");
      for (const path of [dir, ROOT, "/dist/"]) expect(stack).not.toContain(path);
    }
  });

  test("bytes among the observations are refused, with a pointer to artifacts", async () => {
    const { error, observations } = await resultOf("return { observations: { bytes: Uint8Array.of(1, 2) } };");
    expect(error).toMatchObject({ code: "INVALID_RESULT", message: expect.stringContaining("artifact") });
    expect(observations).toEqual({});
  });

  test("a __proto__ key and half a surrogate pair come back unchanged, and no prototype changes", async () => {
    const json = String.raw`{"value":{"__proto__":{"polluted":true},"half":"a\ud83d","\udc00":1}}`;
    const body = 'return { observations: { inputs, polluted: "polluted" in {} || "polluted" in inputs.value } };';
    const { kernel } = await started(body, {}, { input_schema: { value: { type: "object" } } });
    const { inputs, polluted } = await observed(kernel.call("demo.run", JSON.parse(json)));
    expect(JSON.stringify(inputs)).toBe(json);
    expect([polluted, "polluted" in {}, "polluted" in inputs.value]).toEqual([false, false, false]);
  });

  test("console formats as Node's does, and each line reaches the operator marked with plugin and call", async () => {
    const { kernel } =
      await started(`console.log("%s has %d", "a", 2, { deep: new Map([[1, [2n]]]) }, Buffer.from("a"));
      await new Promise((resolve) => setTimeout(resolve, 1));
      console.error(new (class Point { x = -0 })(), null);`);
    const heard = [];
    kernel.on("plugin.log", (line) => void heard.push(line));
    const results = await Promise.all([kernel.call("demo.run"), kernel.call("demo.run")]);
    for (const { logs } of results) {
      const marks = { plugin: "demo", call: logs[0].call };
      expect(logs).toEqual([
        { ...marks, level: "info", message: "a has 2 { deep: Map(1) { 1 => [ 2n ] } } <Buffer 61>" },
        { ...marks, level: "error", message: "Point { x: -0 } null" },
      ]);
      const told = logs.map((line) => ({ ...line, tenantId: "", traceId: "", digest: expect.any(String) }));
      await expect.poll(() => heard).toEqual(expect.arrayContaining(told));
    }
    expect(results[0].logs[0].call).not.toBe(results[1].logs[0].call);
  });
});
