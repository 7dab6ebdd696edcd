import { readFileSync } from "node:fs";
import { availableParallelism, cpus, release, totalmem, type } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { machineCpuMs } from "../harness/processes.mjs";

const PACKAGES = ["piscina", "comlink", "@modelcontextprotocol/server", "workerd", "marked"];

export async function describeMachine() {
  const before = machineCpuMs();
  await sleep(500);
  const after = machineCpuMs();
  return {
    cpu: cpus()[0].model,
    cores: availableParallelism(),
    memory_gib: Math.round(totalmem() / 2 ** 30),
    system: `${type()} ${release().split("-")[0]}`,
    jailed: process.env.BENCH_JAILED === "true",
    busy_before: (after.busy - before.busy) / (after.all - before.all),
  };
}

export function describeVersions() {
  const versionAt = (dir) => JSON.parse(readFileSync(join(dir, "package.json"), "utf8")).version;
  const installed = PACKAGES.map((name) => [name, versionAt(join(import.meta.dirname, "..", "node_modules", name))]);
  return {
    Node: process.versions.node,
    "isolated-vm": versionAt(process.env.BENCH_ISOLATED_VM),
    ...Object.fromEntries(installed),
  };
}
