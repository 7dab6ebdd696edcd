// Large artifacts, and data folders that hold much.
import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { Kernel } from "../../dist/index.js";
import { observationsOf, openKernel } from "../contenders/glovebox.mjs";
import { asker, requireRight } from "../harness/questions.mjs";
import { ARTIFACTS_PER_SCOPE, withArtifacts, withPlugins, withTenants } from "../harness/stock.mjs";
import { inTurn, timed } from "../harness/timing.mjs";
import read from "../work/read.js";

export async function readArtifact(task) {
  const content = randomBytes(task.isQuick ? task.quickBytes : task.bytes);
  const expected = await read({}, { resolvedArtifacts: { file: { bytes: () => content } } });
  const kernel = await openKernel(task);
  const { id } = await kernel.artifacts.put({ name: "large.bin", content });
  const call = () => kernel.call("bench", { streams: task.streams === true }, { artifacts: { file: id } });
  const check = (result) => requireRight(isDeepStrictEqual(observationsOf(result), expected), result);
  return { round: (ms) => inTurn(() => timed(call, check), ms), close: () => kernel.close() };
}

export async function openAndCall(task) {
  const count = task.isQuick ? task.quickCount : task.count;
  const dataDir = await withPlugins(count);
  let kernel;
  const ask = asker(async (inputs) => {
    kernel = await Kernel.open({ dataDir });
    return observationsOf(await kernel.call(`bench${count - 1}`, inputs));
  }, task);
  return { round: (ms) => inTurn(() => ask().finally(() => kernel?.close()), ms) };
}

export async function openAndCallTenant(task) {
  const dataDir = await withTenants(task.isQuick ? task.quickCount : task.count, "called");
  let kernel;
  const ask = asker(async (inputs) => {
    kernel = await Kernel.open({ dataDir });
    return observationsOf(await kernel.tenant("called").call("bench", inputs));
  }, task);
  return { round: (ms) => inTurn(() => ask().finally(() => kernel?.close()), ms) };
}

/** Stores an artifact in a scope, or lists another, which keeps its size. */
export async function useArtifacts({ count, quickCount, isQuick, lists }) {
  const kernel = await Kernel.open({ dataDir: await withArtifacts(isQuick ? quickCount : count) });
  let stored = 0;
  const put = () => {
    const content = `New artifact ${++stored}`;
    return timed(
      () => kernel.artifacts.put({ name: "new.txt", content }, { userId: "user-1", sessionId: "session" }),
      (record) => requireRight(record.size === content.length, record),
    );
  };
  const list = () =>
    timed(
      () => kernel.artifacts.list({ userId: "user-0", sessionId: "session" }),
      (records) => requireRight(records.length === ARTIFACTS_PER_SCOPE, records),
    );
  return { round: (ms) => inTurn(lists ? list : put, ms), close: () => kernel.close() };
}
