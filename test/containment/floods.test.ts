import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { MiB } from "../../src/limits.ts";
import { CUT_MARK } from "../../src/values/text.ts";
import { failure, inBothRuntimes, instanceOf, subject } from "./support.ts";

const exceeds = (limit: string) => failure("LIMIT_EXCEEDED", new RegExp(`limits\\.${limit}\\)`));
const staged = ({ dataDir }) => readdirSync(join(dataDir, "tmp")).filter((name) => !name.endsWith(".lock"));
const top = `async function* endless() { for (;;) yield new Uint8Array(2 ** 20); }
  const file = (name, size) => ({ name, content: new Uint8Array(size).fill(name.charCodeAt(0)) });`;

inBothRuntimes("a flood of logs is cut at 1 MiB with a mark, and the call goes on", async (runtime) => {
  const { call } = await subject(runtime, {
    lines: 'for (let i = 0; i < 20_000; i++) console.log("x".repeat(500));',
    empty: 'for (let i = 0; i < 100_000; i++) console.log("");',
    one: 'console.log("é".repeat(3e6));',
  });
  for (const name of ["lines", "empty", "one"]) {
    const { error, logs } = await call(name);
    expect(error).toBeUndefined();
    expect(Buffer.byteLength(logs.map(({ message }) => message).join(""))).toBeLessThanOrEqual(MiB);
    expect(logs.length).toBeLessThan(70_000);
    expect(logs.at(-1).message.endsWith(CUT_MARK)).toBe(true);
  }
});

inBothRuntimes("a flood of progress is thinned out, and its end arrives", async (runtime) => {
  const { call } = await subject(runtime, { flood: "for (let i = 1; i <= 200_000; i++) ctx.progress(i / 200_000);" });
  const seen = [];
  const { durationMs } = await call("flood", { onProgress: (fraction) => seen.push(fraction) });
  expect(seen.at(-1)).toBe(1);
  expect(seen.length).toBeLessThan(2 + durationMs / 10);
});

inBothRuntimes("requests past openRequests wait their turn, and a flood ends the call", async (runtime) => {
  const handlers = {
    many: "await Promise.all(Array.from({ length: 1000 }, () => ctx.artifactGraph()));",
    flood: "for (;;) await Promise.allSettled(Array.from({ length: 100 }, () => ctx.artifactGraph())), await sleep(0);",
  };
  const { call } = await subject(runtime, handlers, { kernel: { limits: { requestsPerCall: 1_500 } } });
  expect((await call("many")).error).toBeUndefined();
  expect(await call("flood")).toMatchObject(exceeds("requestsPerCall"));
  await instanceOf(call("ping"));
});

inBothRuntimes("an endless artifact stops at its limit, and leaves nothing on the disk", async (runtime) => {
  const flood = 'return { artifacts: [{ name: "a", content: endless() }] };';
  const { kernel, call } = await subject(runtime, { flood }, { top, kernel: { limits: { artifactBytes: 8 * MiB } } });
  expect(await call("flood")).toMatchObject(exceeds("artifactBytes"));
  expect(await kernel.artifacts.list()).toEqual([]);
  expect(staged(kernel)).toEqual([]);
});

inBothRuntimes("a scope cannot fill more than its share of the disk, and others keep theirs", async (runtime) => {
  const handlers = {
    big: 'return { artifacts: [file("a", 3 * 2 ** 20)] };',
    small: 'return { artifacts: [file("b", 1), file("c", 1)] };',
    flood: 'return { artifacts: [{ name: "a", content: endless() }] };',
  };
  const limits = { scopeBytes: 8 * MiB, scopeArtifacts: 5 };
  const { kernel, call } = await subject(runtime, handlers, { top, kernel: { limits } });
  const eve = { userId: "eve" };
  expect(await call("flood", eve)).toMatchObject(exceeds("scopeBytes"));
  for (const name of ["big", "big", "small"]) expect((await call(name, eve)).error).toBeUndefined();
  expect(await call("big", eve)).toMatchObject(exceeds("scopeBytes"));
  expect(await call("small", eve)).toMatchObject(exceeds("scopeArtifacts"));
  expect(await kernel.artifacts.list(eve)).toHaveLength(4);
  expect((await call("big", { userId: "ann" })).error).toBeUndefined();
  expect(staged(kernel)).toEqual([]);
});
