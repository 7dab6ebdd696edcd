import { readFileSync } from "node:fs";
import { afterAll, describe, expect } from "vitest";
import { PluginProcess } from "../../host/supervisor/process.ts";
import { testIn } from "../support/jail.ts";
import { open, plugin } from "../support/kernel.ts";

export const PATIENTLY = { timeout: 30_000, interval: 10 };

/** One test for each runtime. */
export function inBothRuntimes(name: string, body: (runtime: "isolate" | "worker") => unknown) {
  for (const runtime of ["isolate", "worker"] as const)
    describe(runtime, () => testIn(runtime)(name, () => body(runtime)));
}

const living = new Map<PluginProcess, string>();
const assigned: string[] = [];
const { assign } = PluginProcess.prototype;
// Only observes: it is how a test learns which process runs which plugin.
PluginProcess.prototype.assign = function (owner) {
  living.set(this, owner.program.id);
  assigned.push(owner.program.id);
  void this.gone.then(() => living.delete(this));
  assign.call(this, owner);
};

/** The processes that this test file's kernels now have for one plugin, or for all. */
export const processesOf = (id?: string) =>
  [...living].flatMap(([process, owner]) => (id === undefined || owner === id ? [process] : []));

// Every kernel is closed by now, whatever state its test left it in.
afterAll(() => expect([...living.values()]).toEqual([]));

export const processesStarted = (id: string) => assigned.filter((each) => each === id).length;

/** Brings the deadline of every call in the plugin's processes to now, so that a test decides what happens before it. */
export function expireCalls(id: string) {
  for (const { inFlight } of processesOf(id)) for (const { call } of inFlight.all()) call.deadline = 0;
}

/** Milliseconds, less those in which this thread could run and the machine had no core for it. */
const clock = () => performance.now() - readFileSync("/proc/thread-self/schedstat", "utf8").split(" ")[1] / 1e6;

/** The result of `work`, and how long it took by that clock. So a bound on it holds on a crowded machine too. */
export async function timed(work) {
  const startedAt = clock();
  const result = await work();
  return { result, loopMs: clock() - startedAt };
}

/** As the system would, without the kernel's knowing. */
export async function killFromOutside({ confined, gone }: PluginProcess) {
  process.kill(await confined.pid, "SIGKILL");
  await gone;
}

/** What every test plugin can use. */
const PRELUDE = `
const instance = Math.random();
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const never = () => new Promise(() => {});
const spin = (ms) => { for (const end = Date.now() + ms; Date.now() < end; ); };
`;

/** Progress tells the caller that a call has begun, even if it never yields again. */
const COMMON = {
  ping: "return { observations: { instance } };",
  wait: 'ctx.progress(1, "begun"); await never();',
  spin: 'ctx.progress(1, "begun"); await sleep(0); for (;;);',
};

const KEEP = "globalThis.kept ??= new Uint8Array(inputs.mb * 2 ** 20).fill(1);";
/** Both take `mb` MiB for their instance. `keep` then answers, and `hold` stays until it is cancelled. */
export const HOLDING = {
  keep: { input_schema: { mb: "integer" }, body: `${KEEP} await sleep(50); ${COMMON.ping}` },
  hold: { input_schema: { mb: "integer" }, body: `${KEEP} ${COMMON.wait}` },
};

/** Untouched buffers are not resident, so it is the engine that ends this isolate, and its process lives on. */
export const EXHAUST = `const kept = [];
  try { for (;;) kept.push(new ArrayBuffer(2 ** 20)); } catch {}
  for (;;) kept.push({ length: [kept.length] });`;

/** A plugin with those capabilities and the common ones, each named `ID.NAME`. */
export function subjectFolder(id: string, handlers = {}, { top = "", ...more } = {}) {
  const named = Object.entries({ ...COMMON, ...handlers }).map(([name, body]) => [`${id}.${name}`, body]);
  return plugin(id, Object.fromEntries(named), { ...more, top: PRELUDE + top });
}

/** A kernel with one such plugin, `p`, and a `bystander`. `logs` gathers every line that the operator would see. */
export async function subject(runtime, handlers = {}, { kernel: options = {}, config = {}, ...more } = {}) {
  const plugins = [{ path: subjectFolder("p", handlers, { runtime, ...more }), config }, subjectFolder("bystander")];
  const kernel = await open({ ...options, plugins });
  const logs: string[] = [];
  kernel.on("plugin.log", ({ message }) => void logs.push(message));
  const call = (name: string, options = {}, inputs = {}) => kernel.call(`p.${name}`, inputs, options);
  return { kernel, logs, call, begin: (name: string, options = {}) => begin(kernel, `p.${name}`, options) };
}

/** Makes a call, and resolves once it has reported progress. */
export async function begin(kernel, capability: string, options = {}, inputs = {}) {
  const controller = new AbortController();
  let result: Promise<unknown>;
  await new Promise((onProgress, reject) => {
    result = kernel.call(capability, inputs, { ...options, onProgress, signal: controller.signal });
    result.then((early) => reject(new Error(`It ended before it began: ${JSON.stringify(early)}`)));
  });
  return { result, cancel: () => controller.abort() };
}

export const failure = (code: string, message = /./) => ({
  success: false,
  error: { code, message: expect.stringMatching(message) },
});

/** The id of the instance that answers a ping. */
export async function instanceOf(pending) {
  const { error, observations } = await pending;
  expect(error, error?.message).toBeUndefined();
  return observations.instance;
}
