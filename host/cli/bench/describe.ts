import { counted, rounded } from "../../../src/figures.ts";
import { formatBytes } from "../../../src/limits.ts";
import { milliseconds } from "../describe.ts";
import { type Output, styled } from "../output.ts";
import type { Measures } from "./measure.ts";
import type { Memory } from "./memory.ts";

const time = (ms: number) => (ms < 1 ? `${rounded(ms * 1000)} µs` : milliseconds(ms));

export function describeMeasures(output: Output, measures: Measures): void {
  const { capability, plugin, version, runtime, coldStart: cold, latency, throughput, memory } = measures;
  const section = (title: string, remark: string, rows: string[][]) => {
    output.line("\n", styled("bold", title), styled("dim", `  ${remark}`));
    output.table([], rows, "  ");
  };
  output.line(styled("bold", capability), styled("dim", `  ${plugin} ${version}, ${runtime} runtime`));
  section("Cold start", time(cold.totalMs), [
    ["open the kernel", time(cold.openMs)],
    ["bundle", time(cold.bundleMs)],
    ["first call", time(cold.firstCallMs)],
  ]);
  section("Latency", `${counted(latency.calls, "call")}, one at a time`, [
    ["median", time(latency.medianMs)],
    ["p90", time(latency.p90Ms)],
    ["p99", time(latency.p99Ms)],
    ["slowest", time(latency.maxMs)],
  ]);
  const levels = throughput.map(({ concurrency, callsPerSecond, medianMs, p99Ms }) => [
    `${concurrency} in flight`,
    `${rounded(callsPerSecond)} calls/s`,
    `median ${time(medianMs)}`,
    `p99 ${time(p99Ms)}`,
  ]);
  section("Throughput", "in one scope", levels);
  if (memory) section("Peak memory", `${memory.processes} process${memory.processes === 1 ? "" : "es"}`, sizes(memory));
}

function sizes({ peakBytes, peakGrowthBytes, limitBytes }: Memory): string[][] {
  const growth = ["growth of one", `${formatBytes(peakGrowthBytes)}, of ${formatBytes(limitBytes)} allowed`];
  return peakBytes === null ? [growth] : [["resident, in all", formatBytes(peakBytes)], growth];
}
