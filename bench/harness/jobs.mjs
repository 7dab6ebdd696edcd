// Each job is bundled once, and every contender runs that bundle.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Each job's file in `work/`, and the fields of its capability. */
export const JOBS = {
  order: { file: "order", input_schema: { n: "integer", customer: "object", lines: "array", note: "string" } },
  echo: { file: "echo", input_schema: { n: "integer", text: "string" } },
  json: { file: "echo", input_schema: { n: "integer", rows: "array" } },
  primes: { file: "primes", input_schema: { n: "integer", below: "integer" } },
  markdown: { file: "markdown", input_schema: { n: "integer", text: "string" } },
  lookups: { file: "lookups", input_schema: { n: "integer", count: "integer" } },
  read: { file: "read", input_schema: { streams: "boolean" }, artifact_inputs: { file: {} } },
  record: { file: "record", artifact_inputs: { file: {} } },
};

/** The folder that the run's processes share. It goes when the run ends. */
export const scratch = (...names) => join(process.env.BENCH_SCRATCH, ...names);
export const jobModule = (job) => scratch("jobs", job, "job.mjs");
export const pluginFolder = (job, runtime = "isolate") => scratch("jobs", job, runtime);

const ENTRY = `import { definePlugin } from "glovebox/sdk";
import job from "./job.mjs";
const answer = (observations) => ({ observations });
export default definePlugin({
  execute(_capability, inputs, ctx) {
    const value = job(inputs, ctx);
    return value instanceof Promise ? value.then(answer) : answer(value);
  },
});
`;

/** A job as a plugin, whose one capability has the plugin's id. */
export function pluginFiles(job, code, { id = "bench", runtime = "isolate" } = {}) {
  const { file, ...fields } = JOBS[job];
  const description = `Runs the job ${file}.`;
  const manifest = { id, version: "1.0.0", sdk_version: 1, author: "Glovebox", description, runtime };
  const capabilities = [{ id, description, ...fields }];
  return {
    "plugin.json": JSON.stringify({ ...manifest, entrypoint: "index.js", capabilities }),
    "index.js": ENTRY,
    "job.mjs": code,
  };
}

export function writeFolder(dir, files) {
  mkdirSync(dir, { recursive: true });
  for (const [name, content] of Object.entries(files)) writeFileSync(join(dir, name), content);
  return dir;
}

export async function buildJobs() {
  const { build, stop } = await import("esbuild");
  for (const [job, { file }] of Object.entries(JOBS)) {
    const entryPoints = [join(import.meta.dirname, "..", "work", `${file}.js`)];
    const [module] = (await build({ entryPoints, bundle: true, write: false, format: "esm" })).outputFiles;
    writeFolder(scratch("jobs", job), { "job.mjs": module.text });
    for (const runtime of ["isolate", "worker"]) {
      writeFolder(pluginFolder(job, runtime), pluginFiles(job, module.text, { runtime }));
    }
  }
  await stop();
}
