// What a first call costs, in time and in memory.
import { setTimeout as sleep } from "node:timers/promises";
import { observationsOf, open, openKernel, PLUGIN_OPTIONS } from "../contenders/glovebox.mjs";
import { pluginFolder } from "../harness/jobs.mjs";
import { descendants, nameOf, privateMib, quiet } from "../harness/processes.mjs";
import { asker } from "../harness/questions.mjs";
import { inTurn } from "../harness/timing.mjs";

/** Longer than the kernel waits before it starts a spare. */
const SPARE_STARTED_MS = 50;

/** The bundler is a child of the kernel too, but no plugin's. */
const sandboxes = () => descendants(process.pid).filter((pid) => nameOf(pid) !== "esbuild");

async function spareReady() {
  await sleep(SPARE_STARTED_MS);
  if (!(await quiet(sandboxes, 30_000))) throw new Error("The plugin processes never came to rest.");
}

async function loadPlugin(kernel, task) {
  const handle = await kernel.plugins.load(pluginFolder(task.job, task.runtime), PLUGIN_OPTIONS);
  return { ask: asker((inputs) => handle.call("bench", inputs).then(observationsOf), task), unload: handle.unload };
}

export async function newScope(task) {
  const { call, close } = await open(task);
  const ask = asker(call, task);
  let scope = 0;
  await ask(scope);
  return { round: (ms) => inTurn(() => ask(++scope), ms, task.gapMs), close };
}

/** A runtime with a process for each scope, when scopes come no faster than the machine can start processes. */
export async function newProcess(task) {
  const { call, close } = await open(task);
  const ask = asker(call, task);
  let scope = 0;
  await ask(scope);
  const once = () => spareReady().then(() => ask(++scope));
  return { round: (ms) => inTurn(once, ms), close };
}

export async function coldPlugin(task) {
  const kernel = await openKernel(task);
  const once = async () => {
    const { ask, unload } = await loadPlugin(kernel, task);
    await spareReady();
    const ms = await ask();
    await unload();
    return ms;
  };
  // No count of calls, since the CPU time would be that of bundling and of the next spare.
  return { round: async (ms) => ({ ...(await inTurn(once, ms)), calls: undefined }), close: () => kernel.close() };
}

/** The private memory that each `add()` costs. The spare is there before and after. */
async function mibEach(count, add) {
  await spareReady();
  const before = privateMib(sandboxes());
  for (let made = 0; made < count; made++) await add();
  await spareReady();
  return { value: (privateMib(sandboxes()) - before) / count };
}

export function idleScope(task) {
  return {
    async round() {
      const { call, close } = await open(task);
      const ask = asker(call, task);
      let scope = 0;
      await ask(scope);
      return mibEach(task.isQuick ? 8 : 32, () => ask(++scope)).finally(close);
    },
  };
}

export function idleProcess(task) {
  return {
    async round() {
      const kernel = await openKernel(task);
      const add = async () => (await loadPlugin(kernel, task)).ask();
      // The first also pays for pages of the engine that the rest share.
      await add();
      return mibEach(task.isQuick ? 1 : 3, add).finally(() => kernel.close());
    },
  };
}
