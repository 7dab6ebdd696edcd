// The longest stall of the application's event loop while a plugin sends something large. It needs Linux.
// `node bench/value-stalls.mjs [CASE…]`
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import "../scripts/ready.mjs";
import { VALUE_CASES } from "./stalls/values.mjs";

const { Kernel } = await import("../dist/index.js");
const scratch = mkdtempSync(join(tmpdir(), "glovebox-stalls-"));
process.once("exit", () => rmSync(scratch, { recursive: true, force: true }));
const kernel = await Kernel.open({ dataDir: join(scratch, "data") });
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(VALUE_CASES);

/** The clock, and the time that this thread has spent on a core, which other work on the machine does not add to. */
const now = () => [
  performance.now(),
  Number(readFileSync("/proc/thread-self/schedstat", "latin1").split(" ")[0]) / 1e6,
];

console.log(`${"case".padEnd(16)}longest stall    on a core`);
for (const name of names) {
  const run = await VALUE_CASES[name]({ kernel, scratch });
  let longest = [0, 0];
  let last = now();
  const look = () => {
    const next = now();
    longest = longest.map((most, at) => Math.max(most, next[at] - last[at]));
    last = next;
  };
  const timer = setInterval(look, 1);
  await run();
  look();
  clearInterval(timer);
  console.log(name.padEnd(16) + longest.map((ms) => `${ms.toFixed(0)} ms`.padStart(13)).join(""));
}
await kernel.close();
