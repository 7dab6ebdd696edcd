import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeFiles } from "../support/files.ts";
import { pluginFiles } from "../support/kernel.ts";
import { typeErrors, workplace } from "./support.ts";

const CAPABILITIES = {
  a: {
    input_schema: {
      k: { type: "integer", default: 5, description: "ends a comment */ and\na line" },
      mode: { type: "string", enum: ["x", "y"], required: false },
      "odd name": { type: "array", items: { type: "object", properties: { on: "boolean" } } },
    },
    artifact_inputs: { table: {}, extra: { required: false } },
  },
  b: { input_schema: { text: "string" } },
  c: {},
};

test("a misspelt input, artifact or capability fails to compile, and the right ones do not", async () => {
  const source = `import { type Context, definePlugin } from "glovebox/sdk";
import type { Calls } from "./plugin.types.ts";
const helper = (ctx: Context) => ctx.userId;
export default definePlugin<Calls>({
  async execute(capability, inputs, ctx) {
    if (capability === "a") {
      const right: [number, "x" | "y" | undefined, boolean | undefined] = [inputs.k, inputs.mode, inputs["odd name"][0]?.on];
      await ctx.resolvedArtifacts.table.text();
      helper(ctx);
      inputs.kk; // wrong
      inputs.text; // wrong
      inputs.mode.length; // wrong
      ctx.resolvedArtifacts.tabel; // wrong
      ctx.resolvedArtifacts.extra.text(); // wrong
    }
    if (capability === "d") return {}; // wrong
    if (capability === "c") inputs.text; // wrong
    return capability === "b" ? { observations: { loud: inputs.text.toUpperCase() } } : {};
  },
  estimateCost: (capability, inputs) => ({ rows: capability === "a" ? inputs.k : 0 }),
});
definePlugin<Calls>({ execute: (capability, inputs) => ({ metrics: { n: capability === "a" ? inputs.k : 0 } }) });
definePlugin<Calls>({ execute: (capability) => ({ metrics: { n: capability } }) }); // wrong
definePlugin<{ n: number }>({ execute: (_capability, { n }) => ({ metrics: { n } }) });
definePlugin({ execute: (_capability, inputs: { n: number }) => ({ metrics: inputs }) });
definePlugin({ execute: (_capability, inputs) => ({ observations: { any: inputs.any } }) });
`;
  const { cwd, glovebox } = workplace({ ...pluginFiles("p", CAPABILITIES), "index.ts": source });
  expect((await glovebox("types")).status).toBe(0);
  const wrong = source.split("\n").flatMap((line, at) => (line.endsWith("// wrong") ? `index.ts(${at + 1}` : []));
  expect((await typeErrors(cwd)).map((error) => error.split(",")[0])).toEqual(wrong);
});

test("check notices types that the manifest has left behind, but not a formatter's changes", async () => {
  const { cwd, glovebox } = workplace(pluginFiles("p", CAPABILITIES));
  await glovebox("types");
  const formatted = readFileSync(join(cwd, "plugin.types.ts"), "utf8").replaceAll('"', "'").replaceAll("\n", "\r\n");
  writeFiles(cwd, { "plugin.types.ts": formatted });
  expect((await glovebox("check", "--json")).json.problems).toEqual([]);
  writeFiles(cwd, pluginFiles("p", { b: CAPABILITIES.b }));
  expect((await glovebox("check", "--json")).json.problems).toMatchObject([
    { stage: "types", file: "plugin.types.ts" },
  ]);
});

test("an author's own file of that name is left alone", async () => {
  const { cwd, glovebox } = workplace({ ...pluginFiles("p", CAPABILITIES), "plugin.types.ts": "mine" });
  expect((await glovebox("types", "--json")).json.error.code).toBe("CONFLICT");
  expect(readFileSync(join(cwd, "plugin.types.ts"), "utf8")).toBe("mine");
});
