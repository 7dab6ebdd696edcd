import fc from "fast-check";
import { test } from "vitest";

/** `npm run fuzz` sets this: a file's properties then share that time, from new seeds, which a failure prints. */
const FUZZ_MS = Number(process.env.GLOVEBOX_FUZZ_MS ?? 0);
const HANG_MS = 30_000;
let properties = 0;

export function propertyTest(name: string, numRuns: number, property: fc.IAsyncProperty<unknown[]>) {
  const quick = { seed: 20, numRuns };
  properties++;
  test(`property: ${name}`, { timeout: FUZZ_MS + 60_000 }, async () => {
    const long = { numRuns: Number.MAX_SAFE_INTEGER, interruptAfterTimeLimit: FUZZ_MS / properties };
    const details = await fc.check(property, { ...(FUZZ_MS ? long : quick), timeout: HANG_MS });
    if (details.failed) throw new Error(await fc.asyncDefaultReportMessage(details), { cause: details.errorInstance });
    if (FUZZ_MS) process.stdout.write(`${details.numRuns} runs from seed ${details.seed}: ${name}\n`);
  });
}
