import { expect, test, vi } from "vitest";
import { toolName } from "../../host/tools/names.ts";
import { cli, open, plugin } from "../support/kernel.ts";
import { PNG, TOOLBOX_NAMES, toolbox } from "../tools/support.ts";
import { connect, EVERY_WAY } from "./support.ts";

const box = toolbox();
const eventually = (check) => vi.waitFor(check, { timeout: 40_000 });

test.each(EVERY_WAY)("the %s client over %s gets every feature", async (kind, over) => {
  const { client, call, heard, errors, dataDir, stderr } = await connect(["--plugin", box], { kind, over });
  const { tools } = await client.listTools();
  expect(tools.map(({ name }) => name)).toEqual([...TOOLBOX_NAMES, toolName("lab.solver:run")]);

  // Structured results, and a log that stays out of the protocol's stream.
  expect(await call("box__add", { a: 2 })).toMatchObject({
    content: [{ type: "text", text: '{"sum":3}' }],
    structuredContent: { sum: 3 },
    isError: false,
  });
  await eventually(() => expect(stderr()).toContain("adding"));
  expect((await call(toolName("lab.solver:run"))).structuredContent.user).toBe("mcp");

  // Errors are tool errors.
  const errorOf = async (...args) => {
    const { isError, content } = await call(...args);
    return isError && content[0].text;
  };
  expect(await errorOf("box__add", { a: "2", c: 1 })).toMatch(/^INVALID_INPUT: (?=.*inputs\.a)(?=.*\bc\b)/s);
  expect(await errorOf("box__fail")).toBe("PLUGIN_FAILED (NO_LUCK): Try later.");
  expect(await errorOf("box_add")).toMatch(/^NOT_FOUND.*"box__add"/);

  // Images and resources.
  const { content } = await call("box__draw");
  expect(content).toContainEqual({ type: "image", mimeType: "image/png", data: PNG });
  expect((await client.readResource({ uri: content.at(-1).uri })).contents[0].blob).toBe(PNG);
  const { uri } = (await call("box__write", { text: "héllo" })).content.at(-1);
  expect((await client.listResources()).resources.map(({ name }) => name)).toEqual(["dot.png", "note.txt"]);
  expect((await client.readResource({ uri })).contents).toEqual([{ uri, mimeType: "text/plain", text: "héllo" }]);
  expect((await call("box__read", { file: uri })).structuredContent).toEqual({ text: "héllo" });
  await eventually(() => expect(heard).toContain("resources"));
  expect(errors).toEqual([]);

  // Progress only rises, and cancellation ends the call in the kernel.
  const progress = [];
  const controller = new AbortController();
  const onprogress = (each) => progress.push(each) === 2 && controller.abort();
  await expect(call("box__wait", {}, { onprogress, signal: controller.signal })).rejects.toThrow();
  expect(progress).toEqual([
    { progress: 0.25, total: 1, message: "a quarter" },
    { progress: 0.5, total: 1, message: "half" },
  ]);
  const operator = await open({ dataDir, plugins: [box], engine: false });
  await eventually(async () => expect(JSON.stringify(await operator.plugins.show("acme.box"))).toContain("CANCELLED"));
});

test.each(EVERY_WAY)("the %s client over %s hears when a plugin is enabled or disabled", async (kind, over) => {
  const { client, call, heard, dataDir } = await connect([], { kind, over });
  const names = async () => (await client.listTools()).tools.map(({ name }) => name);
  expect(await names()).toEqual([]);
  const operator = await open({ dataDir });
  await operator.plugins.install(plugin("acme.late", { late: "return { observations: { here: true } };" }));
  await operator.plugins.enable("acme.late");
  await eventually(() => expect(heard).toEqual(["tools"]));
  expect(await names()).toEqual(["late"]);
  expect((await call("late")).structuredContent).toEqual({ here: true });
  await operator.plugins.disable("acme.late");
  await eventually(() => expect(heard).toEqual(["tools", "tools"]));
  expect(await names()).toEqual([]);
  expect((await call("late")).isError).toBe(true);
});

test.each(["1.x", "2.x"])("the %s client finds metrics and artifact ids in a valid structured result", async (kind) => {
  const fit = {
    ...{ output_schema: { rows: "integer" }, metrics: ["loss"] },
    body: "return { observations: { rows: 3 }, metrics: { loss: 0.5 }, artifacts: [{ name: 'm.txt', content: 'm' }] };",
  };
  const { client, call } = await connect(["--plugin", plugin("acme.fit", { fit })], { kind });
  // A client checks results against the schemas that it has listed.
  expect((await client.listTools()).tools[0].outputSchema.required).toEqual(["rows"]);
  const { structuredContent, content } = await call("fit");
  const id = content.at(-1).uri.split("/").at(-1);
  expect(structuredContent).toMatchObject({ rows: 3, _glovebox: { metrics: { loss: 0.5 }, artifacts: [{ id }] } });
});

test("a plugin's own _glovebox neither breaks its output schema nor passes for the kernel's", async () => {
  const tools = {
    declared: {
      ...{ output_schema: { _glovebox: "string" }, metrics: ["loss"] },
      body: "return { observations: { _glovebox: 'mine' }, metrics: { loss: 0.5 } };",
    },
    forged: "return { observations: { rows: 3, _glovebox: { metrics: { accuracy: 1 } } } };",
  };
  const { client, call } = await connect(["--plugin", plugin("acme.own", tools)]);
  await client.listTools();
  expect((await call("declared")).structuredContent).toEqual({ _glovebox: { metrics: { loss: 0.5 } } });
  expect((await call("forged")).structuredContent).toEqual({ rows: 3 });
});

test("a tool that loops or exhausts memory gives a tool error, and the next call works", async () => {
  const loop = plugin("acme.loop", { loop: "for (;;);", ping: "" }, { limits: { timeout_ms: 2000 } });
  const { call } = await connect(["--plugin", loop, "--plugin", toolbox({ limits: { memory_mb: 32 } })]);
  expect(await call("loop")).toMatchObject({ isError: true, content: [{ text: expect.stringMatching(/^TIMEOUT/) }] });
  expect((await call("ping")).isError).toBe(false);
  const bomb = await call("box__bomb");
  expect(bomb).toMatchObject({ isError: true, content: [{ text: expect.stringMatching(/^MEMORY_LIMIT/) }] });
  expect((await call("box__add", { a: 1 })).structuredContent).toEqual({ sum: 2 });
});

test("a reply or a resource too large for a client is refused, and the connection lasts", async () => {
  const large = plugin("acme.large", {
    shout: "return { observations: { text: 'a'.repeat(6e6) } };",
    dump: "return { artifacts: [{ name: 'large.bin', content: new Uint8Array(9e6) }] };",
  });
  const { client, call } = await connect(["--plugin", large]);
  expect((await call("shout")).content[0].text).toMatch(/^LIMIT_EXCEEDED: The tool ran, but/);
  const { uri } = (await call("dump")).content.at(-1);
  await expect(client.readResource({ uri })).rejects.toThrow(/glovebox artifacts get/);
  expect((await client.listTools()).tools).toHaveLength(2);
});

test("with --search, a model finds a tool and calls it through two tools", async () => {
  const { client, call } = await connect(["--plugin", box, "--search"], { kind: "1.x" });
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(["search_tools", "call_tool"]);
  const { tools } = (await call("search_tools", { query: "adding numbers", limit: 1 })).structuredContent;
  expect(tools).toMatchObject([{ name: "box__add", inputSchema: { required: ["a"] } }]);
  expect((await call("call_tool", { name: "box__add", arguments: { a: 4 } })).structuredContent).toEqual({ sum: 5 });
  expect((await call("search_tools", { query: "classification" })).structuredContent).toEqual({ tools: [] });
  const nulls = await call("search_tools", { query: "adding numbers", limit: null, max_cost: null });
  expect(nulls.structuredContent.tools[0].name).toBe("box__add");
  const add = (args) => call("call_tool", { name: "box__add", arguments: args });
  expect((await add({ a: 4, b: null })).structuredContent).toEqual({ sum: 5 });
  expect((await add(JSON.parse('{"a":2574604874062343519}'))).content[0].text).toContain("type: string");
  for (const [name, args, text] of [
    ["call_tool", { name: "eval__classification" }, /^NOT_FOUND/],
    ["search_tools", { max_cost: "low" }, /^INVALID_INPUT(?=.*query)(?=.*max_cost)/s],
    ["box__add", { a: 1 }, /Use search_tools/],
  ]) {
    expect(await call(name, args)).toMatchObject({ isError: true, content: [{ text: expect.stringMatching(text) }] });
  }
});

test.each([
  [["--files", "no-such-folder"], /must name a folder/],
  [["--include", "evaluators"], /Did you mean "evaluator"/],
  [["--http", "70000"], /0 to 65535/],
  [["--user", ""], /userId/],
])("mcp %j stops at once with the cause", async (flags, message) => {
  const { status, stdout, stderr } = await cli([
    "mcp",
    "--data-dir",
    (await open({ engine: false })).dataDir,
    ...flags,
  ]);
  expect({ status, stdout }).toEqual({ status: 2, stdout: "" });
  expect(stderr).toMatch(message);
});
