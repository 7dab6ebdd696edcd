import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { buildSync } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { type LaunchOptions, launch } from "../../host/jail/index.ts";
import { runtimeOf } from "../../host/runtimes/index.ts";
import { folder, ROOT } from "../support/files.ts";
import { jailTest, walls } from "../support/jail.ts";

/** What every script starts with: `say` sends a value to the kernel, and `onGo` waits for its word. */
export const PRELUDE = `
const fs = require("node:fs");
const say = (value) => fs.writeSync(4, JSON.stringify(value) + "\\n");
const onGo = (action) => new (require("node:net").Socket)({ fd: 3 }).once("data", action);
const outcome = (action) => { try { action(); return "done"; } catch (error) { return error.code; } };
`;

export const scriptOf = (code: string) => join(folder({ "script.cjs": PRELUDE + code }), "script.cjs");

/** Runs code behind the walls, until the test ends at the latest. */
export function start(code: string, options: Partial<LaunchOptions> & { jailed: boolean }) {
  const confined = launch(walls, { runtime: "isolate", script: scriptOf(code), ...options });
  const lines = createInterface(confined.output)[Symbol.asyncIterator]();
  onTestFinished(async () => {
    confined.kill();
    await confined.exited;
    confined.release();
  });
  async function next() {
    const line = await lines.next();
    if (line.done) throw new Error(`The script ended: ${(await confined.exited).detail}`);
    return JSON.parse(line.value);
  }
  return { confined, next, go: () => confined.input.write("go") };
}

export function testBothWays(name: string, body: (jailed: boolean) => unknown) {
  jailTest(`${name}, in a jail`, () => body(true));
  test(`${name}, with no jail`, () => body(false));
}

export function isRunning(pid: number | undefined) {
  expect(pid).toBeGreaterThan(1);
  const rows = execFileSync("/bin/ps", ["-A", "-o", "pid=", "-o", "state="], { encoding: "utf8" }).split("\n");
  return rows.map((row) => row.trim().split(/\s+/)).some(([id, state]) => Number(id) === pid && state?.[0] !== "Z");
}

/** A kernel of its own, bundled as for `dist/`, in a folder that holds all it needs. `code` can use `api`. */
export function kernelProgram(code: string) {
  const dir = folder({
    "package.json": '{ "name": "glovebox", "exports": { "./package.json": "./package.json" } }',
    "dist/sandbox/.keep": "",
  });
  const outfile = join(dir, "kernel.mjs");
  const from = JSON.stringify(pathToFileURL(outfile).href);
  buildSync({
    stdin: { contents: `import * as api from "./host/jail/index.ts";\n${code}`, resolveDir: ROOT },
    banner: { js: `const require = (await import("node:module")).createRequire(${from});` },
    bundle: true,
    format: "esm",
    platform: "node",
    outfile,
  });
  return outfile;
}

export const flagsOf = (runtime) => runtimeOf({ id: "test", runtime }).start.nodeFlags;
