import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { testClock } from "../support/clock.ts";
import { folder } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { EVALUATOR, open, plugin } from "../support/kernel.ts";
import { permissionMatrix, RUNTIMES, resolvers, testIn } from "../support/permissions.ts";
import { serve } from "../support/server.ts";

const ADA = { userId: "ada", sessionId: "s1" };
const any = (...names) => names.map((name) => ({ name, type: "object", description: "Any.", required: false }));
const FORWARD = {
  input_schema: [{ name: "to", type: "string", description: "Whom." }, ...any("inputs", "artifacts")],
  body: `const made = ctx.call(inputs.to, inputs.inputs, { artifacts: inputs.artifacts });
    return { observations: await made.then((result) => ({ result }), ({ code, message }) => ({ refused: code, message })) };`,
};

/** A plugin whose capability `NAME.forward` makes the call that it is told to. */
function caller(name, calls, more = {}) {
  const path = plugin(
    `acme.${name}`,
    { [`${name}.forward`]: FORWARD },
    { permissions: ["plugin_call"], calls, ...more },
  );
  return { path, grants: ["plugin_call"] };
}

async function forward(kernel, to, more = {}, options = ADA) {
  const { error, observations } = await kernel.call("outer.forward", { to, ...more }, options);
  expect(error).toBeUndefined();
  return observations;
}

permissionMatrix("plugin_call", () => ({
  body: `return (await ctx.call("use.inner")).success;`,
  python: 'return (await ctx.call("use.inner")).success',
  gives: true,
  manifest: { calls: ["use.inner"] },
  plugins: [plugin("acme.inner", { "use.inner": "" })],
}));

test("a nested call meets the hooks and the input check, in its caller's scope, with the callee's own grants", async () => {
  const server = await serve((_request, response) => response.end("hello"));
  const inner = plugin(
    "acme.inner",
    {
      who: `console.log("asked"); return { observations: { ids: [ctx.userId, ctx.sessionId, ctx.traceId], cache: !!ctx.cache } };`,
      get: `return { observations: { text: await (await fetch("${server.url}")).text() } };`,
      make: {
        artifact_outputs: ["note"],
        body: `return { artifacts: [{ name: "a.txt", kind: "note", content: "kept" }] };`,
      },
      read: {
        artifact_inputs: { note: { kind: "note" } },
        body: `return { observations: { text: await ctx.resolvedArtifacts.note.text() } };`,
      },
      fail: `throw new Error("no luck");`,
      vetoed: "",
      unlisted: "",
    },
    { permissions: ["network_access"], network: [server.host] },
  );
  const grants = [{ permission: "network_access", targets: [server.host], userId: "ada" }];
  const outer = caller("outer", ["who", "get", "make", "read", "fail", "vetoed", "missing"]);
  const kernel = await open({ plugins: [outer, { path: inner, grants }] });
  const seen = [];
  kernel.on("call.before", ({ capability, userId }) => seen.push([capability, userId]) && capability !== "vetoed");

  const { result } = await forward(kernel, "who", {}, { ...ADA, traceId: "t", cache: { get() {} } });
  expect(result.observations).toEqual({ ids: ["ada", "s1", "t"], cache: false });
  expect(result.logs).toMatchObject([{ plugin: "acme.inner", message: "asked" }]);
  expect(seen).toEqual([
    ["outer.forward", "ada"],
    ["who", "ada"],
  ]);

  expect((await forward(kernel, "get")).result.observations.text).toBe("hello");
  expect((await forward(kernel, "get", {}, { userId: "bo" })).result.error.code).toBe("PERMISSION_DENIED");
  expect((await forward(kernel, "fail")).result.error).toMatchObject({ code: "PLUGIN_THREW", message: "no luck" });

  const artifacts = { note: (await forward(kernel, "make")).result.artifacts[0].id };
  expect((await forward(kernel, "read", { artifacts })).result.observations.text).toBe("kept");
  expect((await forward(kernel, "read", { artifacts }, { userId: "bo" })).refused).toBe("ARTIFACT_NOT_FOUND");
  expect((await forward(kernel, "who", { inputs: { stray: 1 } })).refused).toBe("INVALID_INPUT");
  expect((await forward(kernel, "vetoed")).refused).toBe("PERMISSION_DENIED");
  expect((await forward(kernel, "missing")).refused).toBe("NOT_FOUND");
  expect((await forward(kernel, "unlisted")).message).toContain("its manifest does not list that for plugin_call");
});

test("no plugin can call an evaluator, an executor or a reasoner", async () => {
  const judge = { path: plugin("acme.judge", { judge: "" }, EVALUATOR), trust: true };
  const thinker = plugin("acme.thinker", { think: "" }, { type: "reasoner" });
  const names = ["judge", "executor.local", "think"];
  const kernel = await open({ plugins: [caller("outer", names), judge, thinker] });
  await kernel.evaluations.create({
    id: "e",
    evaluator: "judge",
    targets: { labels: { name: "l.csv", content: "1" } },
  });
  for (const name of names) {
    const { message } = await forward(kernel, name, { inputs: { evaluation_id: "e" } });
    expect(message).toContain("no plugin or script can call it");
  }
  expect(await kernel.inspect.attempts()).toEqual([]);
  expect((await kernel.call("judge", { evaluation_id: "e" }, ADA)).success).toBe(true);
});

describe.each(RUNTIMES)("in the %s runtime", (runtime) => {
  testIn(runtime)("a plugin can call itself, to a limited depth and a limited number of times", async () => {
    const dive = `const deeper = await ctx.call("dive").catch(({ code }) => ({ observations: { code, depth: -1 } }));
      return { observations: { ...deeper.observations, depth: deeper.observations.depth + 1 } };`;
    const fan = `const all = await Promise.allSettled(Array.from({ length: 8 }, () => ctx.call("leaf")));
      return { observations: { made: all.filter(({ value }) => value).length, why: all.at(-1).reason.message } };`;
    const manifest = { runtime, permissions: ["plugin_call"], calls: ["dive", "leaf"] };
    const kernel = await open({ limits: { callDepth: 3, nestedCalls: 5, processes: 1 } });
    const loaded = await kernel.plugins.load(plugin("acme.deep", { dive, fan, leaf: "" }, manifest), {
      grants: ["plugin_call"],
    });
    expect((await loaded.call("dive")).observations).toEqual({ code: "LIMIT_EXCEEDED", depth: 3 });
    expect((await loaded.call("fan")).observations).toEqual({
      made: 5,
      why: expect.stringContaining("limits.nestedCalls"),
    });
  });
});

jailTest("a Python plugin can call itself to a limited depth, and pass an artifact on", async () => {
  const dive = `
    try:
        deeper = (await ctx.call("dive")).observations
    except Exception as refusal:
        deeper = {"code": refusal.code, "depth": -1}
    return {"observations": {**deeper, "depth": deeper["depth"] + 1}}`;
  const pass = `
    made = await ctx.call("make")
    read = await ctx.call("read", artifacts={"note": made.artifacts[0].id})
    return {"observations": read.observations}`;
  const notes = plugin("acme.notes", {
    make: {
      body: `return { artifacts: [{ name: "n", kind: "note", content: "hello" }] };`,
      artifact_outputs: ["note"],
    },
    read: {
      body: `return { observations: { text: await ctx.resolvedArtifacts.note.text() } };`,
      artifact_inputs: { note: { kind: "note" } },
    },
  });
  const manifest = { runtime: "python", permissions: ["plugin_call"], calls: ["dive", "make", "read"] };
  const path = plugin("acme.deep", { dive, pass }, manifest);
  const kernel = await open({ plugins: [notes, { path, grants: ["plugin_call"] }], limits: { callDepth: 3 } });
  expect(await kernel.call("dive", {}, ADA)).toMatchObject({ observations: { code: "LIMIT_EXCEEDED", depth: 3 } });
  expect(await kernel.call("pass", {}, ADA)).toMatchObject({ observations: { text: "hello" } });
});

test("a nested call ends when its caller is cancelled, runs out of time, or returns without it", async () => {
  const clock = testClock();
  const inner = plugin(
    "acme.inner",
    { wait: `console.log("waiting"); await new Promise(() => {});`, idle: "" },
    { limits: { timeout_ms: 600_000 } },
  );
  const leave = `ctx.call("wait").catch(() => {}); await ctx.call("idle");`;
  const leaver = plugin("acme.leaver", { leave }, { permissions: ["plugin_call"], calls: ["wait", "idle"] });
  const kernel = await open({ plugins: [caller("outer", ["wait"]), inner, { path: leaver, grants: ["plugin_call"] }] });
  const endOfInner = async (call) => {
    const ended = resolvers();
    const stop = kernel.on(
      "plugin.failed",
      ({ capability, error }) => capability === "wait" && ended.resolve(error.code),
    );
    const codes = [(await call()).error?.code, await ended.promise];
    stop();
    return codes;
  };
  const controller = new AbortController();
  const wait = (options) => () => kernel.call("outer.forward", { to: "wait" }, options);
  expect(await endOfInner(wait({ signal: controller.signal, onLog: () => controller.abort() }))).toEqual([
    "CANCELLED",
    "CANCELLED",
  ]);
  expect(await endOfInner(wait({ onLog: () => clock.skip(60_000) }))).toEqual(["TIMEOUT", "CANCELLED"]);
  expect(await endOfInner(() => kernel.call("leave"))).toEqual([undefined, "CANCELLED"]);
});

test("a nested call whose callers hold every process is refused, where any other call would wait its turn", async () => {
  const plugins = [
    caller("outer", ["middle.forward", "leaf"]),
    caller("middle", ["leaf"]),
    plugin("acme.leaf", { leaf: "" }),
  ];
  const kernel = await open({ plugins, limits: { processes: 2 } });
  const { result } = await forward(kernel, "middle.forward", { inputs: { to: "leaf" } });
  expect(result.observations).toEqual({
    refused: "LIMIT_EXCEEDED",
    message: expect.stringContaining("limits.processes"),
  });
  // The idle process of the middle plugin makes room.
  expect((await forward(kernel, "leaf")).result.success).toBe(true);
});

test("in a run, nested calls spend the run's budget", async () => {
  const train = {
    counts_as: "experiment",
    usage: ["training_samples"],
    body: "return { resourceUsage: { training_samples: 10 } };",
  };
  const many = `let made = 0;
    try { for (; made < 9; made++) await ctx.call("train"); } catch ({ code }) { return { observations: { made, code } }; }`;
  const outer = plugin("acme.outer", { many }, { permissions: ["plugin_call"], calls: ["train"] });
  const kernel = await open({ plugins: [{ path: outer, grants: ["plugin_call"] }, plugin("acme.inner", { train })] });
  const run = (budget) => {
    const contract = JSON.stringify({ name: "nested", budget, steps: [{ id: "a", capability: "many" }] });
    return kernel.run(join(folder({ "contract.json": contract }), "contract.json"));
  };
  for (const [budget, made] of [
    [{ experiment: 2 }, 2],
    [{ training_samples: 30 }, 3],
  ]) {
    const { steps, usage } = await run(budget);
    expect(steps[0].observations).toEqual({ made, code: "BUDGET_EXCEEDED" });
    expect(usage).toMatchObject({ actions: 1, experiment: made, training_samples: made * 10 });
  }
});
