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
 * With `runtime: "python"` all that code is Python, and a handler with `plain: true` is not async.
 */
export function pluginFiles(id, handlers, { top = "", methods = "", files = {}, ...manifest } = {}) {
  const capabilities = Object.entries(handlers).map(([name, given]) => {
    const { body, plain, ...fields } = typeof given === "string" ? { body: given } : given;
    return { body, plain, entry: { id: name, description: `Does ${name}.`, ...fields } };
  });
  const [entrypoint, write] = manifest.runtime === "python" ? ["main.py", inPython] : ["index.ts", inTypeScript];
  return {
    "plugin.yaml": stringify({
      ...{
        id,
        version: "1.0.0",
        sdk_version: 1,
        author: "Tests",
        description: "A test plugin.",
        entrypoint,
      },
      ...manifest,
      capabilities: capabilities.map(({ entry }) => entry),
    }),
    [entrypoint]: write(capabilities, top, methods),
    ...files,
  };
}

function inTypeScript(capabilities, top, methods) {
  const cases = capabilities.map(({ body, entry }) => `if (capability === "${entry.id}") {\n${body}\nreturn {};\n}`);
  return `import { definePlugin } from "glovebox/sdk";\n${top}
export default definePlugin({\nasync execute(capability, inputs, ctx) {\n${cases.join("\n")}\n},\n${methods}\n});\n`;
}

function inPython(capabilities, top, methods) {
  const functions = capabilities.map(
    ({ body, plain }, n) =>
      `${plain ? "" : "async "}def handler${n}(inputs, ctx):\n${indent(body, 4)}\n    return {}\n`,
  );
  const table = capabilities.map(({ entry }, n) => `"${entry.id}": handler${n}`).join(", ");
  return `import asyncio, json, os, sys, time\nfrom glovebox import *\n${indent(top, 0)}\n${functions.join("")}
class Plugin(ScientificPlugin):
    def execute(self, capability, inputs, ctx):
        return {${table}}[capability](inputs, ctx)
${indent(methods, 4)}\n`;
}

/** Moves Python code to this depth. Code with a block must begin on a line of its own. */
export function indent(code, depth) {
  const [first, ...rest] = code.split("\n");
  const margin = Math.min(...rest.filter((line) => line.trim()).map((line) => line.search(/\S/)));
  return [first, ...rest.map((line) => line.slice(margin))].map((line) => " ".repeat(depth) + line).join("\n");
}

/** For tests that run in every runtime: `codeFor(runtime)(typescript, python)` gives the one in its language. */
export const codeFor = (runtime) => (typescript, python) => (runtime === "python" ? python : typescript);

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
