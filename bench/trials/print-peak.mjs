// Loaded ahead of the command line, to tell its highest resident size at its end.
import { readFileSync, writeSync } from "node:fs";
import { isMainThread } from "node:worker_threads";

if (isMainThread) process.on("exit", () => writeSync(2, readFileSync("/proc/self/status")));
