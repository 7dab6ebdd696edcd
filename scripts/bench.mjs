// Sets everything up, then runs the benchmark on the engine's Node, so that Glovebox and its peers share one V8.
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { installIfStale, ROOT } from "./install.mjs";

await import("./ready.mjs");
installIfStale(join(ROOT, "bench"));
installIfStale(join(ROOT, "test", "system", "mcp", "servers"));
const { ensureEngine } = await import("./engine.mjs");
const { engine, jail } = await ensureEngine();

const { status } = spawnSync(engine.node, [join(ROOT, "bench", "run.mjs"), ...process.argv.slice(2)], {
  cwd: process.env.INIT_CWD,
  env: { ...process.env, BENCH_ISOLATED_VM: engine.isolatedVm, BENCH_JAILED: String(jail !== undefined) },
  stdio: "inherit",
});
process.exitCode = status ?? 1;
