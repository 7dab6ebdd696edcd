// For the long forms of tests, which read their size from the environment.
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { ROOT } from "./install.mjs";

/** The value of the script's one flag, a whole number above 0. */
export function sizeFlag(name, fallback) {
  try {
    const { values } = parseArgs({ options: { [name]: { type: "string" } } });
    const size = Number(values[name]?.replace(/[,_]/g, "") ?? fallback);
    if (Number.isSafeInteger(size) && size > 0) return size;
  } catch (error) {
    console.error(error.message);
  }
  console.error(`Give --${name} a whole number above 0. The default is ${fallback}.`);
  process.exit(2);
}

export async function vitest(args, env) {
  await import("./ready.mjs");
  const command = [join(ROOT, "node_modules/vitest/vitest.mjs"), "run", ...args];
  const { status } = spawnSync(process.execPath, command, {
    cwd: ROOT,
    stdio: "inherit",
    env: { ...process.env, ...env },
  });
  process.exitCode = status ?? 1;
}
