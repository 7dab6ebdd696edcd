import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { MiB } from "../../src/limits.ts";
import {
  expireCalls,
  failure,
  inBothRuntimes,
  instanceOf,
  PATIENTLY,
  processesOf,
  processesStarted,
  subject,
} from "./support.ts";

const SMALL = { limits: { memory_mb: 64 } };

const BOMBS = {
  "an array of 100 million numbers": "globalThis.kept = new Array(1e8).fill(0);",
  "a Map that grows without end": "const map = new Map(); for (let i = 0; ; i++) map.set(i, { i });",
  "a growing WebAssembly.Memory": `const memory = new WebAssembly.Memory({ initial: 1 });
    for (let i = 0; i < 256; i++) fillFrom(memory.grow(64) * 65536, memory.buffer);`,
  "a resizable ArrayBuffer": `const buffer = new ArrayBuffer(0, { maxByteLength: 2 ** 30 });
    for (let at = 0; at < 2 ** 30; at += 2 ** 22) buffer.resize(at + 2 ** 22), fillFrom(at, buffer);`,
  "a pile of Intl objects": `const kept = [];
    for (;;) kept.push(new Intl.DateTimeFormat("en", { dateStyle: "full" }), new Intl.Segmenter("en"));`,
};
const top = "const fillFrom = (at, buffer) => new Uint8Array(buffer, at).fill(1);";

/** Linux's own high-water mark, which misses nothing between two readings. */
function peakBytes(pid: number) {
  try {
    return 1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0);
  } catch {
    return 0;
  }
}

for (const [name, bomb] of Object.entries(BOMBS)) {
  inBothRuntimes(`${name} gets MEMORY_LIMIT near the limit, and others go on`, async (runtime) => {
    const { kernel, call } = await subject(runtime, { bomb }, { ...SMALL, top });
    const [bystander] = await Promise.all([instanceOf(kernel.call("bystander.ping")), instanceOf(call("ping"))]);
    const watched = await Promise.all(
      processesOf("p").map(async ({ confined }) => ({
        confined,
        pid: await confined.pid,
        before: peakBytes(await confined.pid),
      })),
    );
    let added = 0;
    const sample = () => {
      for (const { confined, pid, before } of watched) {
        added = Math.max(added, peakBytes(pid) - before, confined.growthBytes() ?? 0);
      }
    };
    const sampler = setInterval(sample, 1);
    const result = await call("bomb").finally(() => clearInterval(sampler));
    sample();

    expect(result).toMatchObject(failure("MEMORY_LIMIT", /64 MiB/));
    expect(added).toBeGreaterThan(32 * MiB);
    expect(added).toBeLessThan(256 * MiB);
    expect(await instanceOf(kernel.call("bystander.ping"))).toBe(bystander);
    await instanceOf(call("ping"));
  });
}

inBothRuntimes("the memory of a call that never settles is given back", async (runtime) => {
  const hold = "globalThis.kept = new Uint8Array(100 * 2 ** 20).fill(1); ctx.progress(1); await never();";
  const { call, begin } = await subject(runtime, { hold });
  const growth = () => Math.max(0, ...processesOf("p").map(({ confined }) => confined.growthBytes() ?? 0));
  await call("ping");
  const { result } = await begin("hold");
  await expect.poll(growth, PATIENTLY).toBeGreaterThan(100 * MiB);
  expireCalls("p");
  expect(await result).toMatchObject(failure("TIMEOUT"));
  await expect.poll(growth, PATIENTLY).toBeLessThan(50 * MiB);
});

inBothRuntimes("an artifact larger than the memory limit is refused whole, but can be streamed", async (runtime) => {
  const artifact_inputs = { data: {} };
  const whole = { artifact_inputs, body: "await ctx.resolvedArtifacts.data.bytes();" };
  const body = `let size = 0;
    for await (const chunk of ctx.resolvedArtifacts.data.stream()) size += chunk.length;
    return { observations: { size } };`;
  const { kernel, call } = await subject(runtime, { whole, stream: { artifact_inputs, body } }, SMALL);
  const { id } = await kernel.artifacts.put({ name: "big.bin", content: Buffer.alloc(100 * MiB, 1) });
  const options = { artifacts: { data: id } };
  expect(await call("whole", options)).toMatchObject(failure("MEMORY_LIMIT", /64 MiB \(limits\.memory_mb\)/));
  const { error, observations } = await call("stream", options);
  expect(error ?? observations).toEqual({ size: 100 * MiB });
});

inBothRuntimes("garbage does not count against the memory limit for long", async (runtime) => {
  const { call } = await subject(runtime, { churn: "new Uint8Array(Number(ctx.query)).fill(1);" }, SMALL);
  for (const bytes of [MiB / 2, 8 * MiB]) {
    for (let made = 0; made < 400 * MiB; made += bytes) {
      expect((await call("churn", { query: `${bytes}` })).error).toBeUndefined();
    }
  }
});

inBothRuntimes("an artifact larger than the memory limit can be returned as a stream", async (runtime) => {
  const write = `async function* chunks() { for (let i = 0; i < 150; i++) yield new Uint8Array(2 ** 20).fill(i); }
    return { artifacts: [{ name: "big.bin", content: chunks() }] };`;
  const { error, artifacts } = await (await subject(runtime, { write }, SMALL)).call("write");
  expect(error ?? artifacts).toMatchObject([{ size: 150 * MiB }]);
});

test("many well-behaved scopes do not trip the memory limit", async () => {
  const keep = "globalThis.kept ??= new Uint8Array(4 * 2 ** 20).fill(1);";
  const { call, logs } = await subject("isolate", { keep }, { ...SMALL, methods: 'stop() { console.log("stop"); }' });
  const hired = processesStarted("p");
  for (let first = 0; first < 150; first += 5) {
    const results = await Promise.all([0, 1, 2, 3, 4].map((n) => call("keep", { userId: `u${first + n}` })));
    expect(results.flatMap(({ error }) => error ?? [])).toEqual([]);
  }
  expect(logs).toContain("stop");
  expect(processesOf("p")).toHaveLength(processesStarted("p") - hired);
});

inBothRuntimes("a plugin with memory_mb: 16 answers a stream of calls", async (runtime) => {
  const echo = { input_schema: { text: "string" }, body: "return { observations: inputs };" };
  const { call } = await subject(runtime, { echo }, { limits: { memory_mb: 16 } });
  const inputs = { text: "x".repeat(4_000) };
  for (let made = 0; made < 10_000; made += 100) {
    const results = await Promise.all(Array.from({ length: 100 }, () => call("echo", {}, inputs)));
    expect(results.flatMap(({ error }) => error ?? [])).toEqual([]);
  }
});
