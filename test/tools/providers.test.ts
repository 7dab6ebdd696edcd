import { execFile } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import Ajv from "ajv";
import Ajv2020 from "ajv/dist/2020.js";
import { expect, test } from "vitest";
import { toolResult } from "../../host/kernel/index.ts";
import { SEARCH_TOOLS } from "../../host/mcp/search.ts";
import { folder, ROOT } from "../support/files.ts";
import { open, plugin } from "../support/kernel.ts";
import { MODEL_KEY, modelServer } from "../support/model-server.ts";
import { toolbox } from "./support.ts";

const run = promisify(execFile);
const input_schema = {
  list: "array",
  bag: "object",
  mode: { type: "string", enum: ["a", "b"], default: "a" },
  rows: {
    type: "array",
    items: { type: "object", properties: { cells: "array", n: { type: "integer", default: 1 } } },
  },
};
const plugins = [toolbox(), plugin("acme.odd", { odd: { body: "", input_schema, output_schema: input_schema } })];

const PROVIDER_TYPES = {
  openai: ["OpenAI.Chat.ChatCompletionTool", "OpenAI.Chat.ChatCompletionMessageParam[]"],
  "openai-responses": ["OpenAI.Responses.Tool", "OpenAI.Responses.ResponseInputItem"],
  anthropic: ["Anthropic.Tool", "Anthropic.ToolResultBlockParam"],
  mcp: ["Tool", "CallToolResult"],
};

test("descriptors and replies, as values and as types, pass the compiler against each provider's own types", async () => {
  const kernel = await open({ plugins });
  const results = [await kernel.callTool("box__draw"), await kernel.callTool("box__fail")];
  const checks = Object.entries(PROVIDER_TYPES).flatMap(([format, [tool, reply]]) => [
    `(${JSON.stringify(kernel.tools(format, { include: ["evaluator"] }))}) satisfies ${tool}[];`,
    `(${JSON.stringify(results.map((result) => toolResult(result, format, "id")))}) satisfies ${reply}[];`,
    `kernel.tools("${format}") satisfies ${tool}[];`,
    `toolResult(result, "${format}") satisfies ${reply};`,
  ]);
  const dir = folder({
    "tsconfig.json": JSON.stringify({ extends: "./glovebox/tsconfig.json", include: [], files: ["check.mts"] }),
    "check.mts": `import type Anthropic from "@anthropic-ai/sdk";
      import type { CallToolResult, Tool } from "@modelcontextprotocol/server";
      import type OpenAI from "openai";
      import { type CallResult, type Kernel, toolResult } from "./glovebox/host/kernel/index.ts";
      declare const kernel: Kernel, result: CallResult;
      ${checks.join("\n")}
      kernel.tools("openai") satisfies Anthropic.Tool[];`,
  });
  symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"));
  symlinkSync(ROOT, join(dir, "glovebox"));
  const { stdout } = await run(join(ROOT, "node_modules/.bin/tsc"), ["--singleThreaded"], { cwd: dir }).catch(
    (error) => error,
  );
  // The last line is wrong on purpose, to show that the types on both sides were found.
  expect(stdout.match(/^\S.*/gm)).toEqual([expect.stringMatching(`^check.mts\\(${checks.length + 6},.*OpenAiTool`)]);
});

test.each([
  ["draft-07", Ajv],
  ["2020-12", Ajv2020],
])("every schema compiles under strict Ajv as %s, and judges inputs as the kernel does", async (_draft, Validator) => {
  const kernel = await open({ plugins });
  const options = { include: ["evaluator"] };
  const schemas = [
    ...kernel.tools("openai", options).map((tool) => tool.function.parameters),
    ...kernel.tools("openai-responses", options).map((tool) => tool.parameters),
    ...kernel.tools("anthropic", options).map((tool) => tool.input_schema),
    ...[...kernel.tools("mcp", options), ...Object.values(SEARCH_TOOLS).flat()].flatMap((tool) => [
      tool.inputSchema,
      tool.outputSchema ?? [],
    ]),
  ].flat();
  expect(schemas.length).toBeGreaterThan(48);
  const ajv = new Validator({ strict: true });
  for (const schema of schemas) ajv.compile(schema);

  const isValid = ajv.compile(kernel.tools("anthropic", { capabilities: ["odd"] })[0].input_schema);
  const good = { list: [1, "a"], bag: { any: 1 }, rows: [{ cells: [] }] };
  for (const [args, verdict] of [
    [good, true],
    [{ ...good, mode: "c" }, false],
    [{ ...good, rows: [{}] }, false],
  ]) {
    const { error } = await kernel.callTool("odd", args);
    expect([isValid(args), error?.code !== "INVALID_INPUT"]).toEqual([verdict, verdict]);
  }
});

test("the example agent hands a fault back to the model, runs the mended call, and prints the answer", async () => {
  const model = await modelServer([
    { toolCalls: [{ name: "stats__mean", input: { values: "3, 4, 11" } }] },
    { toolCalls: [{ name: "stats__mean", input: { values: [3, 4, 11] } }] },
    "It is 6.",
  ]);
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("ANTHROPIC_"));
  const env = { ...Object.fromEntries(inherited), ANTHROPIC_BASE_URL: model.url, ANTHROPIC_API_KEY: MODEL_KEY };
  const args = ["examples/agent/agent.mjs", "test-model", "The mean of 3, 4 and 11?", "examples/stats"];
  const { stdout } = await run(process.execPath, args, { cwd: ROOT, env: { ...env, GLOVEBOX_DATA_DIR: folder() } });
  expect(stdout).toBe("It is 6.\n");
  const [first, second, third] = model.requests.map(({ body }) => body);
  expect(first.tools.map(({ name }) => name)).toEqual(["stats__mean"]);
  expect(second.messages.at(-1).content).toMatchObject([{ tool_use_id: "toolu_0", is_error: true }]);
  expect(third.messages.at(-1).content).toMatchObject([
    { is_error: false, content: [{ text: '{"metrics":{"mean":6}}' }] },
  ]);
});
