// comlink on one worker thread. This file is both ends.
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { expose, proxy, wrap } from "comlink";
import { jobModule } from "../harness/jobs.mjs";
import { CACHE } from "../harness/questions.mjs";

const { default: endpoint } = await import("comlink/dist/esm/node-adapter.mjs");

export async function open({ job }) {
  const worker = new Worker(import.meta.filename, { workerData: jobModule(job) });
  const remote = wrap(endpoint(worker));
  // Once, since a proxy passed with each call would cost a new channel each time.
  await remote.connect(proxy(CACHE.get));
  const { run } = remote;
  return { call: (inputs) => run(inputs), close: () => worker.terminate() };
}

if (!isMainThread) {
  const { default: job } = await import(workerData);
  const ctx = {};
  const connect = (get) => {
    ctx.cache = { get: (key) => get(key) };
  };
  expose({ connect, run: (inputs) => job(inputs, ctx) }, endpoint(parentPort));
}
