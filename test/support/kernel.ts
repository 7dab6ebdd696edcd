import { execFile } from "node:child_process";
import { join } from "node:path";
import { afterEach, expect, vi } from "vitest";
import { stringify } from "yaml";
import { Kernel } from "../../host/kernel/index.ts";
import { Supervisor } from "../../host/supervisor/index.ts";
import { folder, ROOT } from "./files.ts";

export const CLI = join(ROOT, "dist", "cli.js");

/** The tests of how processes are run. */
const WITH_SPARES = ["containment", "protocol", "system", "worker"].map((name) => join(ROOT, "test", name, "/"));

/** A spare process only saves waiting, and a kernel that lives for one test throws its last one away. */
function skipSpares() {
  if (WITH_SPARES.some((dir) => expect.getState().testPath.startsWith(dir))) return;
  vi.spyOn(Supervisor.prototype, "prepareSpare").mockReturnValue().mockClear();
}

const opened = [];
afterEach(async () => {
  await Promise.all(opened.splice(0).map((kernel) => kernel.close()));
});

/** A real kernel on a new data folder, closed when the test ends. `kernel.dataDir` is added for the test's use. */
export async function open(options = {}) {
  const dataDir = options.dataDir ?? join(folder(), "data");
  skipSpares();
  const kernel = await Kernel.open({ ...options, dataDir });
  opened.push(kernel);
  return Object.assign(kernel, { dataDir });
}

/**
 * The files of a plugin. `handlers` is capability id → the body of an async function of `inputs` and `ctx`, or
 * `{ body, ...its manifest fields }`. Of the other arguments, `top` is code for the module's top level, `methods`
 * goes inside `definePlugin({ … })`, `files` are more files, and the rest goes into the manifest.
 */
export function pluginFiles(id, handlers, { top = "", methods = "", files = {}, ...manifest } = {}) {
  const capabilities = Object.entries(handlers).map(([name, given]) => {
    const { body, ...fields } = typeof given === "string" ? { body: given } : given;
    return { body, entry: { id: name, description: `Does ${name}.`, ...fields } };
  });
  const cases = capabilities.map(({ body, entry }) => `if (capability === "${entry.id}") {\n${body}\nreturn {};\n}`);
  return {
    "plugin.yaml": stringify({
      ...{
        id,
        version: "1.0.0",
        sdk_version: 1,
        author: "Tests",
        description: "A test plugin.",
        entrypoint: "index.ts",
      },
      ...manifest,
      capabilities: capabilities.map(({ entry }) => entry),
    }),
    "index.ts": `import { definePlugin } from "glovebox/sdk";\n${top}
export default definePlugin({\nasync execute(capability, inputs, ctx) {\n${cases.join("\n")}\n},\n${methods}\n});\n`,
    ...files,
  };
}

/** A new folder that holds such a plugin. */
export function plugin(id, handlers, more = {}) {
  return folder(pluginFiles(id, handlers, more));
}

/** The manifest fields with which a plugin asks to be an evaluator. */
export const EVALUATOR = { type: "evaluator", access_role: "trusted_evaluator", trusted_metrics: true };

/** Runs the built command line. `json` is its standard output, parsed. */
export function cli(args, { env = {}, cwd = ROOT, input = "" } = {}) {
  return new Promise((resolve) => {
    const options = { cwd, env: { ...process.env, ...env }, maxBuffer: 1 << 28 };
    const child = execFile(process.execPath, [CLI, ...args], options, (_error, stdout, stderr) => {
      resolve({
        status: child.exitCode,
        stdout,
        stderr,
        get json() {
          return JSON.parse(stdout);
        },
      });
    });
    child.stdin.on("error", () => {}).end(input);
  });
}
