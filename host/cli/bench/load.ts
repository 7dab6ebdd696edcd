/** A fast plugin ends a phase here, so that a measurement does not push other calls out of the call log. */
const MAX_CALLS = 20_000;

export interface Phase {
  concurrency: number;
  calls: number;
  callsPerSecond: number;
  minMs: number;
  medianMs: number;
  p90Ms: number;
  p99Ms: number;
  maxMs: number;
}

/** Keeps `concurrency` calls in flight, each lane making at least one. The first that throws ends them all. */
export async function runPhase(call: () => Promise<void>, concurrency: number, forMs: number): Promise<Phase> {
  const durations: number[] = [];
  const startedAt = performance.now();
  const failures: unknown[] = [];
  const lane = async () => {
    let now: number;
    do {
      const before = performance.now();
      await call();
      now = performance.now();
      durations.push(now - before);
    } while (now - startedAt < forMs && durations.length < MAX_CALLS && failures.length === 0);
  };
  await Promise.all(Array.from({ length: concurrency }, () => lane().catch((error) => failures.push(error))));
  if (failures.length > 0) throw failures[0];

  const seconds = (performance.now() - startedAt) / 1000;
  const sorted = Float64Array.from(durations).sort();
  const at = (fraction: number) => sorted[Math.max(0, Math.ceil(fraction * sorted.length) - 1)] as number;
  return {
    concurrency,
    calls: sorted.length,
    callsPerSecond: sorted.length / seconds,
    ...{ minMs: at(0), medianMs: at(0.5), p90Ms: at(0.9), p99Ms: at(0.99), maxMs: at(1) },
  };
}
