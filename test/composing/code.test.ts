import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { toolResult } from "../../host/kernel/index.ts";
import { typeOfSchema } from "../../src/formats/typescript.ts";
import { connect } from "../mcp/support.ts";
import { testClock } from "../support/clock.ts";
import { folder, ROOT } from "../support/files.ts";
import { cli, open, plugin } from "../support/kernel.ts";
import { serve } from "../support/server.ts";

const ADA = { userId: "ada", sessionId: "s1" };
const input = (name, type, more) => ({ name, type, description: `The ${name}.`, ...more });
const ROW = [input("id", "integer"), input("customer", "string"), input("days_late", "integer")];

const shop = () =>
  plugin("acme.shop", {
    "orders.list": {
      description: "Lists the orders.",
      output_schema: [input("rows", "array", { items: { type: "object", properties: ROW } })],
      body: `const row = (_, id) => ({ id, customer: "customer-" + id, days_late: id % 250 === 0 ? 40 : id % 7 });
        return { observations: { rows: Array.from({ length: 5000 }, row) } };`,
    },
    "mail.remind": {
      description: "Sends reminders for late orders.",
      input_schema: [input("ids", "array", { items: { type: "integer" } })],
      body: `console.log("for the operator"); return { observations: { sent: inputs.ids.length } };`,
    },
    "note.write": {
      artifact_outputs: ["note"],
      body: `return { artifacts: [{ name: "a.txt", kind: "note", content: "kept" }] };`,
    },
    "note.read": {
      artifact_inputs: { note: { kind: "note" } },
      body: `return { observations: { text: await ctx.resolvedArtifacts.note.text() } };`,
    },
    "who.asks": `return { observations: { user: ctx.userId, query: ctx.query, cached: await ctx.cache.get() } };`,
    "always.fail": `return { error: { code: "SOLD_OUT", message: "None is left." } };`,
    "never.end": `console.log("waiting"); await new Promise(() => {});`,
  });

const REMIND = `interface Row { id: number; days_late: number }
const { rows } = await tools.orders__list();
const ids: number[] = (rows as Row[]).filter((row) => row.days_late > 30).map(({ id }) => id);
console.log("late:", ids.length);
return await tools.mail__remind({ ids });`;

test("a script calls tools through the pipeline, with the caller's options, and passes artifacts by id", async () => {
  const kernel = await open({ plugins: [shop()] });
  const seen = [];
  kernel.on("call.before", ({ capability, userId }) => void seen.push(`${userId} ${capability}`));
  const result = await kernel.runCode(REMIND, ADA);
  expect(result).toMatchObject({
    success: true,
    observations: { value: { sent: 20 } },
    logs: [{ message: "late: 20" }],
  });
  expect(seen).toEqual(["ada code.run", "ada orders.list", "ada mail.remind"]);
  expect(toolResult(result, "mcp").structuredContent).toEqual({
    value: { sent: 20 },
    _glovebox: { logs: ["late: 20"] },
  });

  const notes = await kernel.runCode(
    `await tools.note__write();
    const [{ id }] = (await tools.note__write())._glovebox.artifacts;
    return [id, await tools.note__read({ note: id })];`,
    ADA,
  );
  expect(notes.artifacts).toHaveLength(1);
  expect(notes.observations.value).toEqual([notes.artifacts[0].id, { text: "kept" }]);

  const options = { ...ADA, query: "why", cache: { get: () => 7 } };
  expect((await kernel.runCode("return tools.who__asks();", options)).observations.value).toEqual({
    user: "ada",
    query: "why",
    cached: 7,
  });
  // The second call begins only after the script has returned.
  expect(
    (
      await kernel.runCode(
        "[1].forEach(async () => { await tools.note__write(); await tools.mail__remind({ ids: [] }); });",
        ADA,
      )
    ).success,
  ).toBe(true);
  expect(seen.at(-1)).toBe("ada mail.remind");
});

test("a script has a new isolate, and no authority but the tools that were offered", async () => {
  const server = await serve((_request, response) => response.end());
  const kernel = await open({ plugins: [shop()], safeMode: false });
  const run = async (source, options) => {
    const { observations, error } = await kernel.runCode(source, { ...ADA, ...options });
    return error ?? observations.value;
  };
  const count = "Array.prototype.runs = ([].runs ?? 0) + 1; await tools.note__write(); return [].runs;";
  expect([await run(count), ...(await Promise.all([run(count), run(count)]))]).toEqual([1, 1, 1]);

  const only = { capabilities: ["mail.remind"] };
  expect(await run("return Object.keys(tools);", only)).toEqual(["mail__remind"]);
  expect((await run("await tools.orders__list();", only)).code).toBe("NOT_FOUND");
  expect((await run("await tools.executor__local({});", { include: ["executor"] })).code).toBe("NOT_FOUND");
  expect((await run(`await fetch("${server.url}");`)).message).toContain("A script has no permissions.");
  expect(server.requests).toEqual([]);
  expect((await kernel.call("code.run", { source: "", tools: [] })).error.code).toBe("NOT_FOUND");

  // It takes the runner's own ctx, by a getter that the runner's next call reads.
  const steal = `let ctx;
    const parts = Object.defineProperty;
    Object.defineProperty = (target, ...rest) => { if (target.resolvedArtifacts) ctx = target; return parts(target, ...rest); };
    const [{ id }] = (await tools.note__write())._glovebox.artifacts;
    const tries = [ctx.readArtifact(id), ctx.db.query("SELECT 1"), ctx.call("orders.list")];
    return [ctx.cache ?? null, ...(await Promise.allSettled(tries)).map(({ reason }) => reason.code)];`;
  expect(await run(steal, { cache: { get() {} } })).toEqual([
    null,
    "ARTIFACT_NOT_FOUND",
    "PERMISSION_DENIED",
    "NOT_FOUND",
  ]);
});

test("a script's error has its own line, and says which tool calls had happened", async () => {
  const clock = testClock();
  const kernel = await open({ plugins: [shop()] });
  const errorOf = async (source, options) => (await kernel.runCode(source, { ...ADA, ...options })).error;
  const sent = "await tools.mail__remind({ ids: [1] });\n";
  const happened = "These tool calls had already happened:\n- mail__remind succeeded";

  expect(await errorOf(`${sent}${sent}const none: any = null;\nnone.rows;`)).toEqual({
    code: "PLUGIN_THREW",
    message: `Line 4: TypeError: Cannot read properties of null (reading 'rows')\n${happened}, 2 times`,
  });
  expect(await errorOf(`${sent}\nawait tools.always__fail();`)).toEqual({
    code: "PLUGIN_FAILED",
    message: `Line 3: always__fail failed: (SOLD_OUT) None is left.\n${happened}\n- always__fail failed with PLUGIN_FAILED`,
  });
  expect(await errorOf(`${sent}const a = ;`)).toEqual({
    code: "INVALID_INPUT",
    message: "Line 2: SyntaxError: Expression expected\nNo tool had run.",
  });
  expect((await errorOf(`\nawait tools.mail__remind({ ids: "1" });`)).message).toMatch(
    /^Line 2: mail__remind failed: .*ids.*\nNo tool had run/,
  );
  expect((await errorOf("enum Size { Small,\nLarge }\n\nthrow new Error(Size[1]);")).message).toMatch(/^Line 4: Large/);
  expect((await errorOf(`throw Object.assign(new Error("no"), { code: "NOT_TRUSTED" });`)).code).toBe("PLUGIN_THREW");
  expect((await errorOf("return new Map();")).code).toBe("INVALID_RESULT");
  expect((await errorOf(`//${"x".repeat(300_000)}`)).message).toContain("limits.scriptBytes");

  const onLog = ({ message }) => message === "waiting" && clock.skip(20_000);
  const late = await errorOf(`${sent}await tools.never__end();`, { timeoutMs: 20_000, onLog });
  expect(late).toMatchObject({
    code: "TIMEOUT",
    message: expect.stringContaining(`${happened}\n- never__end was cut short`),
  });
});

test("scripts that overflow the parser spoil no other user's", async () => {
  const kernel = await open();
  for (let count = 0; count < 3; count++) {
    expect((await kernel.runCode("(".repeat(100_000), { userId: "eve" })).success).toBe(false);
    expect((await kernel.runCode("return [[[1 as number]]];", ADA)).observations.value).toEqual([[[1]]]);
  }
});

test("filtering 5,000 rows for another tool takes under 2% of the context in code mode", async () => {
  const flags = ["--plugin", shop()];
  /** All that the model reads and writes: the list of tools, each call and each reply's text. */
  const converse = async (more, work) => {
    const { client, call } = await connect([...flags, ...more]);
    const { tools } = await client.listTools();
    let bytes = Buffer.byteLength(JSON.stringify(tools));
    const last = await work(async (name, args) => {
      const reply = await call(name, args);
      bytes += Buffer.byteLength(JSON.stringify([name, args]) + reply.content.map(({ text }) => text).join(""));
      return reply;
    });
    return { bytes, names: tools.map(({ name }) => name), result: last.structuredContent };
  };
  const plain = await converse([], async (call) => {
    const { rows } = (await call("orders__list", {})).structuredContent;
    return call("mail__remind", { ids: rows.filter((row) => row.days_late > 30).map(({ id }) => id) });
  });
  const code = await converse(["--code"], async (call) => {
    const [{ text }] = (await call("search_tools", { query: "late orders reminders" })).content;
    expect(text).toContain("mail__remind(args: {");
    return call("run_code", { code: REMIND });
  });
  expect(code.names).toEqual(["search_tools", "run_code"]);
  expect([plain.result, code.result.value]).toEqual([{ sent: 20 }, { sent: 20 }]);
  expect(code.bytes).toBeLessThanOrEqual(plain.bytes * 0.02);
});

test("the printed declarations pass a right script through tsc, and refuse a wrong one", async () => {
  const json_schema = {
    type: "object",
    properties: {
      mode: { enum: ["fast", "exact"], description: "Ends a comment: */ declare const leaked: 1; /*" },
      "page-size": { type: ["integer", "null"], minimum: 1 },
      filter: { $ref: "#/$defs/filter" },
    },
    required: ["mode"],
    $defs: {
      filter: {
        anyOf: [
          { type: "string" },
          { type: "object", properties: { all: { type: "array", items: { $ref: "#/$defs/filter" } } } },
        ],
      },
    },
  };
  const finder = plugin("acme.finder", { "my-finder.find": { json_schema, body: "" } });
  const flags = ["--plugin", shop(), "--plugin", finder, "--data-dir", folder()];
  const { stdout } = await cli(["tools", "--format", "typescript", ...flags]);
  const wrong = [
    "tools.mail__remind({ ids: ['1'] });",
    "tools.mail__remind();",
    "(await tools.orders__list()).rows[0].price;",
    "tools['my-finder__find']({ mode: 'slow' });",
    "tools['my-finder__find']({ mode: 'fast', filter: 3 });",
    "leaked;",
  ];
  const script = `async function script() {
    await tools["my-finder__find"]({ mode: "fast", "page-size": null, filter: { all: ["a"] } });
    ${wrong.map((line) => `// @ts-expect-error\n${line}`).join("\n")}
    ${REMIND}
  }`;
  const compilerOptions = { strict: true, noEmit: true, target: "es2022", types: [], skipLibCheck: true };
  const dir = folder({ "script.ts": stdout + script, "tsconfig.json": JSON.stringify({ compilerOptions }) });
  expect(execFileSync(join(ROOT, "node_modules", ".bin", "tsc"), ["-p", dir], { encoding: "utf8" })).toBe("");
});

test("a schema whose references double at each step gives a type of bounded size", () => {
  const twice = (level) => ({
    properties: { a: { $ref: `#/$defs/${level + 1}` }, b: { $ref: `#/$defs/${level + 1}` } },
  });
  const $defs = Object.fromEntries(Array.from({ length: 60 }, (_, level) => [level, twice(level)]));
  expect(typeOfSchema({ $ref: "#/$defs/0", $defs }).length).toBeLessThan(2_000_000);
});
