// A bare isolate in the caller's process, from the engine's own copy of the package.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { jobScript } from "../harness/jobs.mjs";
import { CACHE } from "../harness/questions.mjs";

export const ivm = createRequire(import.meta.url)(process.env.BENCH_ISOLATED_VM);

/** `applySync` blocks the caller, which no other sandbox here does, but it is this one's fastest way in. */
export const settings = ({ job }) => (job === "lookups" ? ["apply"] : ["applySync", "apply"]).map((by) => ({ by }));

export function open({ job }, { by }) {
  const isolate = new ivm.Isolate({ memoryLimit: 256 });
  const context = isolate.createContextSync();
  context.evalSync(readFileSync(jobScript(job), "utf8"));
  const isAsync = job === "lookups";
  const answer = "job.default(JSON.parse(text), ctx)";
  const run = context.evalClosureSync(
    `const ctx = { cache: { get: $0 } };
     return (text) => ${isAsync ? `${answer}.then(JSON.stringify)` : `JSON.stringify(${answer})`};`,
    [new ivm.Callback(CACHE.get)],
    { result: { reference: true } },
  );
  const options = isAsync ? { result: { promise: true } } : undefined;
  const enter = (inputs) => run[by](undefined, [JSON.stringify(inputs)], options);
  return {
    call: by === "apply" ? (inputs) => enter(inputs).then(JSON.parse) : (inputs) => JSON.parse(enter(inputs)),
    close: () => isolate.dispose(),
  };
}
