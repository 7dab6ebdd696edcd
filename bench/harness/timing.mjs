// A round gives `value` (its figure), `calls`, and where it has them, `samples` (each call's time in ms).
import { performance } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { Bench } from "tinybench";

export function percentile(values, fraction) {
  const sorted = Float64Array.from(values).sort();
  return sorted[Math.ceil(fraction * sorted.length) - 1];
}

/** One call at a time. `once` resolves to its own time, so that set-up and checks are left out. */
export async function inTurn(once, forMs, gapMs = 0) {
  let calls = 0;
  // tinybench stops by the sum of these costs, which must be the time on the wall.
  const step = async () => {
    const startedAt = performance.now();
    if (gapMs > 0) await sleep(gapMs);
    const overriddenDuration = await once();
    calls++;
    return { overriddenDuration, overriddenIterationCost: performance.now() - startedAt };
  };
  const bench = new Bench({ time: forMs, iterations: 1, warmup: false, throws: true, retainSamples: true });
  const [{ result }] = await bench.add("round", step, { async: true }).run();
  return { value: result.latency.p50, samples: result.latency.samples, calls };
}

/** Calls a second, with each lane making one call after another. `drain` resolves to more time to charge. */
export async function inFlight(once, forMs, lanes, drain) {
  const samples = [];
  const startedAt = performance.now();
  const lane = async (_, index) => {
    do samples.push(await once(index));
    while (performance.now() - startedAt < forMs);
  };
  await Promise.all(Array.from({ length: lanes }, lane));
  let elapsedMs = performance.now() - startedAt;
  elapsedMs += (await drain?.()) ?? 0;
  return { value: (samples.length / elapsedMs) * 1000, samples, calls: samples.length };
}

/** Times `work`, then gives its outcome to `check`. */
export async function timed(work, check) {
  const startedAt = performance.now();
  const outcome = await work();
  const ms = performance.now() - startedAt;
  await check(outcome);
  return ms;
}
