// npm skips isolated-vm on Node 20, so its types are taken from the engine.
import { spawnSync } from "node:child_process";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { installIfStale, ROOT } from "./install.mjs";

installIfStale();
const { ensureEngine } = await import("./engine.mjs");
const { SCRIPT_CACHE } = await import("./source.mjs");
const { engine } = await ensureEngine();
copyFileSync(join(engine.isolatedVm, "isolated-vm.d.ts"), join(SCRIPT_CACHE, "isolated-vm.d.ts"));

for (const project of ["tsconfig.json", "sandbox/tsconfig.json", "host/console/browser/tsconfig.json"]) {
  const { status } = spawnSync("npx", ["tsc", "-p", project], { cwd: ROOT, stdio: "inherit" });
  if (status !== 0) process.exitCode = 1;
}
