import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ROOT } from "../support/files.ts";

/** The built library, for applications that a test starts. */
export const LIBRARY = pathToFileURL(join(ROOT, "dist/index.js")).href;

function table() {
  const columns = ["pid", "ppid", "state", "args"].flatMap((name) => ["-o", `${name}=`]);
  return execFileSync("/bin/ps", ["-A", "-ww", ...columns], { encoding: "utf8", maxBuffer: 1 << 26 })
    .split("\n")
    .map((row) => ({ row, fields: row.trim().split(/\s+/) }))
    .map(({ row, fields: [pid, parent, state] }) => ({ row, pid: Number(pid), parent: Number(parent), state }))
    .filter(({ state }) => state && !state.startsWith("Z"));
}

/** The plugin processes below a process, with their jails. */
export function descendantsOf(root: number) {
  const rows = table();
  const below = (pid: number) => rows.filter(({ parent }) => parent === pid).flatMap((row) => [row, ...below(row.pid)]);
  return below(root).flatMap(({ row, pid }) => (row.includes("process.cjs") ? [pid] : []));
}

export const stillRunning = (pids: number[]) => table().flatMap(({ pid }) => (pids.includes(pid) ? [pid] : []));
