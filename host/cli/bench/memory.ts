import { readFile } from "node:fs/promises";
import { KiB, MiB } from "../../../src/limits.ts";
import type { PreparedPlugin } from "../../registry/plugin.ts";

const SAMPLE_MS = 10;

export interface Memory {
  /** The most that ran at once. */
  processes: number;
  /** The sum of each process's highest resident size. Only Linux tells it. */
  peakBytes: number | null;
  /** The most that one process was seen to grow over its idle size, which is what `limitBytes` bounds. */
  peakGrowthBytes: number;
  limitBytes: number;
}

/** Follows one plugin's processes: not the kernel, the bundler or the spare. */
export class MemoryMeter {
  readonly #plugin: PreparedPlugin;
  readonly #timer = setInterval(() => this.#sampleGrowth(), SAMPLE_MS);
  readonly peaks: Memory;

  constructor(plugin: PreparedPlugin) {
    this.#plugin = plugin;
    this.peaks = { processes: 0, peakBytes: null, peakGrowthBytes: 0, limitBytes: plugin.settings.memoryMb * MiB };
  }

  /** Call it between phases: the system keeps each high-water mark, so timed calls need not wait for the reading. */
  async read(): Promise<void> {
    this.#sampleGrowth();
    let total = 0;
    for (const { confined } of [...this.#plugin.pool.processes]) {
      const status = await readFile(`/proc/${confined.root()?.pid}/status`, "latin1").catch(() => "");
      total += Number(/^VmHWM:\s*(\d+)/m.exec(status)?.[1] ?? 0) * KiB;
    }
    if (total > (this.peaks.peakBytes ?? 0)) this.peaks.peakBytes = total;
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #sampleGrowth(): void {
    const { processes } = this.#plugin.pool;
    const growths = processes.map(({ confined }) => confined.growthBytes() ?? 0);
    this.peaks.processes = Math.max(this.peaks.processes, processes.length);
    this.peaks.peakGrowthBytes = Math.max(this.peaks.peakGrowthBytes, ...growths);
  }
}
