import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Pool } from "../../host/supervisor/pool.ts";
import { DEFAULT_LIMITS, formatBytes, GiB, KiB, MiB, NOT_SET } from "../../src/limits.ts";
import { CUT_MARK } from "../../src/values/text.ts";
import { ROOT } from "../support/files.ts";
import { failure, inBothRuntimes, subject } from "./support.ts";

const exceeds = (limit: string) => failure("LIMIT_EXCEEDED", new RegExp(`limits\\.${limit}\\)`));
const nest = (depth: number) => JSON.parse("[".repeat(depth) + "]".repeat(depth));

test("the limits on artifacts, documents and ZIPs have their published defaults", () => {
  expect(DEFAULT_LIMITS).toMatchObject({
    ...{ artifactBytes: GiB, documentBytes: MiB },
    ...{ zipBytes: 10 * MiB, zipUnpackedBytes: 50 * MiB, zipFiles: 512 },
  });
});

test("docs/limits.md gives every limit with its default, and no other", () => {
  const rows = readFileSync(join(ROOT, "docs/limits.md"), "utf8").matchAll(/^\| `([a-z]\w+)` \| (.+?) \|/gm);
  const shown = ([name, value]) => {
    if (value === NOT_SET) return [name, "Not set"];
    return [name, name.endsWith("Bytes") ? formatBytes(value) : value.toLocaleString("en-US")];
  };
  expect(Object.fromEntries([...rows].map(([, name, value]) => [name, value]))).toEqual(
    Object.fromEntries(Object.entries(DEFAULT_LIMITS).map(shown)),
  );
});

inBothRuntimes("a call has 30 s, a manifest may ask for 10 min, and a caller can only lower it", async (runtime) => {
  const run = vi.spyOn(Pool.prototype, "run");
  onTestFinished(() => run.mockRestore());
  const usual = await subject(runtime);
  const greedy = await subject(runtime, {}, { limits: { timeout_ms: 3_600_000, memory_mb: 100_000 } });
  const signal = AbortSignal.abort();
  for (const timeoutMs of [undefined, 90_000, 5_000]) await usual.call("ping", { timeoutMs, signal });
  await greedy.call("ping", { signal });
  expect(run.mock.calls.map(([task]) => task.timeoutMs)).toEqual([30_000, 30_000, 5_000, 600_000]);
  expect(run.mock.contexts.at(-1).program.memoryMb).toBe(2048);
});

inBothRuntimes("a process may grow by 256 MiB, or 512 MiB for a worker", async (runtime) => {
  const limit = runtime === "worker" ? 512 : 256;
  const body =
    "const kept = Array.from({ length: inputs.mb / 8 }, () => new Uint8Array(2 ** 23).fill(1)); await sleep(inputs.ms); kept.length;";
  const { call } = await subject(runtime, { take: { input_schema: { mb: "integer", ms: "integer" }, body } });
  expect((await call("take", {}, { mb: limit - 48, ms: 50 })).error).toBeUndefined();
  expect(await call("take", {}, { mb: limit + 48, ms: 25_000 })).toMatchObject(
    failure("MEMORY_LIMIT", new RegExp(`${limit} MiB`)),
  );
});

inBothRuntimes("inputs and results may have 16 MiB and 128 levels", async (runtime) => {
  const { call } = await subject(runtime, {
    echo: {
      input_schema: { text: { type: "string", required: false }, list: { type: "array", required: false } },
      body: "return { observations: inputs };",
    },
    large: 'return { observations: { text: "x".repeat(2 ** 24) } };',
    deep: "let list = []; for (let i = 0; i < 100_000; i++) list = [list]; return { observations: { list } };",
  });
  const text = "x".repeat(16 * MiB - KiB);
  expect((await call("echo", {}, { text })).observations.text === text).toBe(true);
  expect((await call("echo", {}, { list: nest(120) })).observations).toEqual({ list: nest(120) });
  expect(await call("echo", {}, { text: "x".repeat(16 * MiB) })).toMatchObject(exceeds("valueBytes"));
  expect(await call("echo", {}, { list: nest(129) })).toMatchObject(exceeds("valueDepth"));
  expect(await call("large")).toMatchObject(exceeds("valueBytes"));
  expect(await call("deep")).toMatchObject(exceeds("valueDepth"));
});

inBothRuntimes("a result may have 1,000 artifacts", async (runtime) => {
  const body = 'return { artifacts: Array.from({ length: inputs.n }, (_, i) => ({ name: "f" + i, content: "x" })) };';
  const { call } = await subject(runtime, { make: { input_schema: { n: "integer" }, body } });
  expect((await call("make", {}, { n: 1_000 })).artifacts).toHaveLength(1_000);
  expect(await call("make", {}, { n: 1_001 })).toMatchObject(exceeds("artifactsPerResult"));
});

inBothRuntimes("an error's text is cut at 4 KiB with a mark, thrown or returned", async (runtime) => {
  const handlers = { thrown: 'throw new Error("\\0é".repeat(1e6));', returned: 'return { error: "é".repeat(1e6) };' };
  const { call } = await subject(runtime, handlers);
  for (const [name, code] of [
    ["thrown", "PLUGIN_THREW"],
    ["returned", "PLUGIN_FAILED"],
  ]) {
    const { error } = await call(name);
    expect(error.code).toBe(code);
    expect(Buffer.byteLength(error.message)).toBeLessThanOrEqual(4 * KiB);
    expect(error.message.endsWith(CUT_MARK)).toBe(true);
  }
});
