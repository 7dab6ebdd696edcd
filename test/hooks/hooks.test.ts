import { once } from "node:events";
import { expect, test, vi } from "vitest";
import { open, plugin } from "../support/kernel.ts";

const counter = (more) =>
  plugin(
    "acme.count",
    {
      count: {
        input_schema: { note: { type: "string", default: "" } },
        body: "return { observations: { n: ++n, ...inputs } };",
      },
      fail: "throw new Error('No.');",
    },
    { top: "let n = 0;", ...more },
  );
const aTurn = () => new Promise(setImmediate);

test("every hook fires, by priority and then in the order of adding", async () => {
  const kernel = await open({ plugins: [counter()] });
  const events = ["system.startup", "call.before", "plugin.executed", "plugin.failed"];
  events.push("plugin.registered", "plugin.unregistered", "system.shutdown");
  const heard = [];
  for (const event of events) {
    for (const [label, priority] of [
      ["c", undefined],
      ["e", -5],
      ["a", 100],
      ["d", 0],
      ["b", 20],
    ]) {
      kernel.on(event, () => heard.push(`${event} ${label}`), { priority });
    }
    kernel.on(event, () => heard.push("removed"))();
  }
  await aTurn();
  await kernel.call("count");
  await kernel.call("count", { wrong: 1 });
  await kernel.plugins.install(plugin("acme.late", { late: "" }));
  await kernel.plugins.enable("acme.late");
  await kernel.plugins.disable("acme.late");
  await Promise.all([kernel.close(), kernel.close()]);
  expect(heard).toEqual(events.flatMap((event) => [..."abcde"].map((label) => `${event} ${label}`)));
  expect(() => kernel.on("plugin.started", () => {})).toThrow(/plugin\.executed/);
});

test("startup and shutdown handlers finish in turn, and a shutdown handler can still call", async () => {
  const kernel = await open({ plugins: [counter()] });
  const heard = [];
  for (const event of ["system.startup", "system.shutdown"]) {
    kernel.on(event, () => heard.push("second"));
    kernel.on(event, async () => heard.push((await kernel.call("count")).observations.n), { priority: 1 });
  }
  await vi.waitFor(() => expect(heard).toEqual([1, "second"]), { timeout: 30_000 });
  kernel.on("system.shutdown", () => void kernel.close());
  await kernel.close();
  expect(heard).toEqual([1, "second", 2, "second"]);
});

test("an observer that throws, hangs or changes its event harms no call and no other observer", async () => {
  const kernel = await open({ plugins: [counter()] });
  const heard = [];
  kernel.on("plugin.executed", ({ result }) => {
    result.observations.n = 99;
    throw new Error("Observer down.");
  });
  kernel.on("plugin.executed", () => new Promise(() => {}));
  kernel.on("plugin.executed", (event) => heard.push(event));
  const warning = once(process, "warning");
  expect((await kernel.call("count", {}, { userId: "ada" })).observations.n).toBe(1);
  expect((await warning)[0].message).toContain("Observer down.");
  expect(heard).toMatchObject([{ pluginId: "acme.count", version: "1.0.0", capability: "count", userId: "ada" }]);
});

test("call.before refuses by throwing or with false, before any plugin code, for tools as for calls", async () => {
  const kernel = await open({ plugins: [counter({ type: "action" })] });
  kernel.on("call.before", async ({ pluginType, inputs }) => {
    const { note } = inputs;
    inputs.note = "changed";
    await aTurn();
    if (note === "throw") throw new Error("Ada said no.");
    return pluginType === "action" && note === "yes";
  });
  expect((await kernel.call("count", { note: "throw" })).error).toEqual({
    code: "PERMISSION_DENIED",
    message: "The application refused this call to count: Ada said no.",
  });
  expect((await kernel.callTool("count", { note: "no" })).error.code).toBe("PERMISSION_DENIED");
  expect((await kernel.callTool("count", { note: "yes" })).observations).toEqual({ n: 1, note: "yes" });
});

test("a call that waits for a person ends with its signal, or with the kernel", async () => {
  const kernel = await open({ plugins: [counter()] });
  const controller = new AbortController();
  kernel.on("call.before", ({ inputs }) => new Promise(() => (inputs.note ? kernel.close() : controller.abort())));
  expect((await kernel.call("count", {}, { signal: controller.signal })).error.code).toBe("CANCELLED");
  expect((await kernel.call("count", { note: "close" })).error.code).toBe("CANCELLED");
});

test("a plugin can be called only while the application handles its required_hooks", async () => {
  const kernel = await open({ plugins: [counter({ required_hooks: ["call.before", "plugin.registered"] })] });
  const outcome = async () => (await kernel.callTool("count")).error?.message ?? "ran";
  kernel.watchTools(() => {});
  expect(await outcome()).toContain('kernel.on("call.before"');
  const remove = kernel.on("call.before", () => {});
  expect(await outcome()).toContain('kernel.on("plugin.registered"');
  kernel.on("plugin.registered", () => {});
  expect(await outcome()).toBe("ran");
  remove();
  expect(await outcome()).toContain("call.before");
});

test("dependencies are enforced however deep, and a cycle is named", async () => {
  const needs = { a: ["b"], b: ["c"], c: ["a"], top: ["middle"], middle: ["gone"], old: ["base@^2"] };
  Object.assign(needs, { base: [], fine: ["base@^1"], packaged: ["npm:no-such-package"] });
  const plugins = Object.entries(needs).map(([id, dependencies]) => plugin(id, { [id]: "" }, { dependencies }));
  const kernel = await open({ plugins });
  const outcome = async (id) => Object.values((await kernel.call(id)).error ?? ["ran"]).join(" ");
  expect(await outcome("a")).toMatch(/^UNAVAILABLE.*a → b → c → a/);
  expect(await outcome("top")).toMatch(/^UNAVAILABLE.*middle depends on gone/);
  expect(await outcome("old")).toMatch(/^UNAVAILABLE.*base@\^2, but 1\.0\.0/);
  expect(await outcome("packaged")).toMatch(/^LOAD_FAILED.*no-such-package/s);
  expect(await outcome("fine")).toBe("ran");
  await kernel.plugins.install(plugin("gone", { gone: "" }));
  await kernel.plugins.enable("gone");
  expect(await outcome("top")).toBe("ran");
  await kernel.plugins.disable("gone");
  expect(await outcome("top")).toMatch(/^UNAVAILABLE/);
});
