import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { HeldMemory } from "../../host/budget/held.ts";
import { EVALUATIONS_AT_ONCE, Places } from "../../host/evaluations/places.ts";
import { contractFrom, manifestFrom } from "../../host/packages/parse.ts";
import { readJson } from "../../host/services/json.ts";
import { atOnce, sortInSteps } from "../../host/store/turns.ts";
import { parseManifest } from "../../src/formats/manifest.ts";
import { parseContract } from "../../src/formats/parse-contract.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import { countParts, hasMorePartsThan } from "../../src/values/parts.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { ADA, granted } from "../permissions/storage-support.ts";
import { folder } from "../support/files.ts";
import { open, plugin, pluginFiles } from "../support/kernel.ts";
import { exceeds, TIMES } from "./support.ts";

const times = (length, make) => Array.from({ length }, (_, n) => make(n));
const EMPTIES = "new Array(5_000_000).fill({})";

test("a 15 MB result of empty objects is refused, while megabytes of rows and one long string pass", async () => {
  const handlers = {
    empties: `return { observations: { value: ${EMPTIES} } };`,
    keys: 'return { observations: Object.fromEntries(times(150_000, (n) => ["k" + n, 1])) };',
    rows: 'return { observations: { value: times(80_000, (id) => ({ id, name: "row " + id, x: id / 7, ok: true })) } };',
    text: 'return { observations: { value: "{},".repeat(5_000_000) } };',
    defaults: {
      body: "return { observations: { value: new Array(400_000).fill({}) } };",
      output_schema: {
        value: { type: "array", items: { type: "object", properties: { a: { type: "array", default: [] } } } },
      },
    },
    links: `return { artifacts: times(200, (n) => ({ name: "a" + n, content: "", parentNames: times(n, (m) => "a" + m) })) };`,
  };
  const kernel = await open({ plugins: [plugin("acme.large", handlers, { top: TIMES })] });
  expect((await kernel.call("empties")).error).toMatchObject(exceeds("valueParts"));
  expect((await kernel.call("keys")).error).toMatchObject(exceeds("valueParts"));
  expect((await kernel.call("defaults")).error.message).toContain("once defaults are filled in");
  expect((await kernel.call("links")).error).toMatchObject(exceeds("artifactsPerResult"));
  expect((await kernel.call("rows")).observations.value.length).toBe(80_000);
  expect((await kernel.call("text")).observations.value.length).toBe(15_000_000);
});

test("a request's arguments have the same limit, and a large request is not overtaken by the next", async () => {
  const seen = [];
  const api = { note: (args) => void seen.push(args.length) };
  const body = `const refusal = await failure(ctx.api("note", ${EMPTIES}));
    await Promise.all([ctx.api("note", new Array(100_000).fill({})), ctx.api("note", [1]), ctx.api("note", [1, 2])]);
    return refusal;`;
  const { run } = await granted(["user_data_access"], { it: body }, { api: ["note"], kernel: { api } });
  expect(await run("it")).toMatchObject(exceeds("valueParts"));
  expect(seen).toEqual([100_000, 1, 2]);
});

test("the application has turns while a large text is read, and one user's pile does not hold up another's", async () => {
  const text = JSON.stringify(times(20_000, () => ({})));
  const order = [];
  const read = (userId) =>
    readJson(text, { subject: "result", limits: DEFAULT_LIMITS, scope: scopeOf({ userId }) }).then(() =>
      order.push(userId),
    );
  setImmediate(() => order.push("application"));
  await Promise.all(["eve", "eve", "eve", "ada"].map(read));
  expect(order).toEqual(["application", "eve", "ada", "eve", "eve"]);
});

test("a text's parts are at least its values and at most seven for each character, whatever its strings hold", () => {
  const count = (value) =>
    1 + (typeof value === "object" && value ? Object.values(value).reduce((sum, each) => sum + count(each), 0) : 0);
  const check = (value, space) => {
    const text = JSON.stringify(value, null, space);
    expect(countParts(text)).toBeGreaterThanOrEqual(count(value));
    expect(countParts(text)).toBeLessThanOrEqual(7 * text.length);
  };
  fc.assert(fc.property(fc.jsonValue(), fc.nat(2), check), { seed: 17 });
  // Escapes fall on both sides of a slice's end.
  for (const start of ["", "x"]) expect(countParts(JSON.stringify([start + '\\"[{'.repeat(100_000), 1]))).toBe(7);
});

test("a long manifest or contract is parsed off the application's thread, to the same value and the same faults", async () => {
  const capabilities = Object.fromEntries(times(200, (n) => [`c${n}`, { body: "", artifact_inputs: { table: {} } }]));
  const manifest = pluginFiles("acme.long", capabilities)["plugin.yaml"];
  let hadTurn = false;
  setImmediate(() => (hadTurn = true));
  const parsed = await manifestFrom(manifest, "plugin.yaml", DEFAULT_LIMITS);
  expect(hadTurn).toBe(true);
  expect(parsed).toStrictEqual(parseManifest(manifest, "plugin.yaml", DEFAULT_LIMITS));
  expect(parsed.secrets.constructor).toBeUndefined();
  await expect(
    manifestFrom(`${manifest}tags: [${"a,".repeat(500_000)}]`, "plugin.yaml", DEFAULT_LIMITS),
  ).rejects.toMatchObject({
    code: "INVALID_MANIFEST",
    message: expect.stringContaining("limits.documentBytes"),
  });

  const contract = stringify({ name: "long", steps: times(400, (n) => ({ id: `s${n}`, capability: "absent" })) });
  const { source, ...apart } = await contractFrom(contract, "run.yaml", DEFAULT_LIMITS);
  const { source: _, ...here } = parseContract(contract, "run.yaml", DEFAULT_LIMITS);
  expect(apart).toStrictEqual(here);
  expect(source.locate(["steps", 399])).toBe("run.yaml:801");
});

test("a run ends at the step whose result its report has no room for", async () => {
  const path = plugin("acme.wordy", { say: 'return { observations: { text: "x".repeat(40_000) } };' });
  const kernel = await open({ plugins: [path], limits: { runResultBytes: 100_000, stepsAtOnce: 1 } });
  const steps = times(6, (n) => ({ id: `s${n}`, capability: "say" }));
  const report = await kernel.run(join(folder({ "run.yaml": stringify({ name: "r", steps }) }), "run.yaml"));
  expect(report).toMatchObject({ status: "failed", error: exceeds("runResultBytes") });
  expect(report.steps.map(({ observations }) => observations.text?.length)).toEqual([40_000, 40_000, undefined]);
});

test("answers that a call leaves unread count for its user, until it reads them or ends", async () => {
  const body = `const [{ id }] = await ctx.artifactGraph();
    const artifact = await ctx.readArtifact(id);
    for (let n = 0; n < 10; n++) await artifact.bytes();
    let open = 0;
    try {
      for (;; open++) await artifact.stream().getReader().read();
    } catch (error) {
      return [open, error.message];
    }`;
  const { kernel, run } = await granted([], { hoard: body }, { kernel: { limits: { heldBytes: 8 << 20 } } });
  await kernel.artifacts.put({ name: "a", content: new Uint8Array(2 << 20) }, ADA);
  for (let n = 0; n < 2; n++) expect(await run("hoard")).toEqual([5, expect.stringContaining("limits.heldBytes")]);
});

test("a package's own JSON is refused before it is parsed, if it has too many parts", async () => {
  const kernel = await open();
  const files = { ...pluginFiles("acme.dense", { it: "" }), "package.json": `{"a":[${"{},".repeat(600_000)}0]}` };
  await expect(kernel.plugins.load({ files })).rejects.toThrow("package.json has more than 2,000,000 parts");
});

test("an evaluator's memory is bounded, and neither takes from its entrant's nor depends on it", () => {
  const call = { environment: { limits: { ...DEFAULT_LIMITS, heldBytes: 8 << 20 } }, scope: scopeOf(ADA) };
  const sealed = () => new HeldMemory({ ...call, unprivileged: "evaluation" });
  for (const [held, mebibytes] of [
    [sealed(), 5],
    [new HeldMemory(call), 12],
    [sealed(), 5],
  ]) {
    held.take(mebibytes << 20);
    expect(() => held.take(1)).toThrow("limits.heldBytes");
  }
});

test("only so many evaluations are under way at once, and half as many for one entrant", async () => {
  const places = new Places();
  const ends = [];
  const enter = (userId, timeoutMs = 600_000, signal = undefined) =>
    places.hold(userId, timeoutMs, signal, () => new Promise((end) => ends.push(end)));
  const all = ["a", "b"].flatMap((userId) => times(EVALUATIONS_AT_ONCE / 2, () => enter(userId)));
  await expect(enter("c", 1)).rejects.toMatchObject({ code: "TIMEOUT" });
  expect(ends).toHaveLength(EVALUATIONS_AT_ONCE);
  ends.pop()();
  await all.pop();
  await expect(enter("a", 600_000, AbortSignal.abort())).rejects.toMatchObject({ code: "CANCELLED" });
  all.push(enter("c"));
  await expect.poll(() => ends).toHaveLength(EVALUATIONS_AT_ONCE);
  for (const end of ends) end();
  await Promise.all(all);
});

test("the application's answer and the text of a tool's arguments are refused if they have too many parts", async () => {
  const api = { empties: (count) => new Array(count).fill({}) };
  const body = 'return [(await ctx.api("empties", 19_000)).length, await failure(ctx.api("empties", 21_000))];';
  const options = { api: ["empties"], kernel: { api, limits: { valueParts: 80_000 } } };
  const { kernel, run } = await granted(["user_data_access"], { ask: body }, options);
  expect(await run("ask")).toMatchObject([19_000, exceeds("valueParts")]);
  const errorFor = async (rows) => (await kernel.callTool("ask", JSON.stringify({ rows }))).error;
  expect(await errorFor(api.empties(2_000))).toMatchObject({ code: "INVALID_INPUT" });
  expect(await errorFor(api.empties(3_000))).toMatchObject(exceeds("valueParts"));
  expect(await errorFor("x".repeat(3_000_000))).toMatchObject(exceeds("valueBytes"));
});

test("a step with a large result is stored whole, sealed and read back", async () => {
  const body = "return { observations: { rows: times(40_000, (id) => ({ id, name: '😀 ' + id })) } };";
  const kernel = await open({ plugins: [plugin("acme.a", { big: body }, { top: TIMES })] });
  const { steps } = await kernel.run(
    join(folder({ "c.yaml": "name: c\nsteps: [{ id: a, capability: big }]" }), "c.yaml"),
  );
  expect(
    JSON.stringify(steps[0].observations.rows) === JSON.stringify(times(40_000, (id) => ({ id, name: `😀 ${id}` }))),
  ).toBe(true);
  expect(await kernel.verify()).toEqual({ ok: true, problems: [] });
});

test("a long list that is sorted in steps keeps the order of equals", () => {
  const items = times(20_001, (at) => ({ at, key: (at * 7919) % 100 }));
  const byKey = (one, other) => one.key - other.key;
  const order = (list) => list.map(({ at }) => at).join();
  expect(order(atOnce(sortInSteps([...items], byKey)))).toBe(order(items.sort(byKey)));
});

test("a large answer of the application is sent as it was when it was returned", async () => {
  const list = times(30_000, (id) => ({ id }));
  // The getter is slow only so that the turn ends before the last rows are written.
  const slow = {
    get wait() {
      for (const until = performance.now() + 12; performance.now() < until; );
      return 0;
    },
  };
  const rows = () => {
    setImmediate(() => list.reverse());
    return [slow, list];
  };
  const body = 'return (await ctx.api("rows"))[1].every(({ id }, at) => id === at);';
  const { run } = await granted(["user_data_access"], { it: body }, { api: ["rows"], kernel: { api: { rows } } });
  expect(await run("it")).toBe(true);
});

test("a value is refused before it is written only if its text would be refused too", () => {
  const check = (value) => !hasMorePartsThan(value, countParts(JSON.stringify(value)), 1000);
  fc.assert(fc.property(fc.jsonValue(), check), { seed: 1 });
  expect(hasMorePartsThan(new Array(100).fill({}), 400, 10)).toBe(true);
  const cycle = [];
  cycle.push(cycle, cycle);
  expect(hasMorePartsThan(cycle, 1e6, 100)).toBe(false);
});
