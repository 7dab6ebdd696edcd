import { type RunReport, type RunSummary, readReport, summaryOf } from "../runs/report.ts";
import { everyItem } from "../store/index.ts";
import type { Core } from "./core.ts";

export class Runs {
  readonly #core: Core;

  /** @internal */
  constructor(core: Core) {
    this.#core = core;
  }

  /** Reports without their steps, newest first. */
  async list(): Promise<RunSummary[]> {
    return Array.from(
      everyItem((page) => this.#core.store.runs.list(page)),
      summaryOf,
    );
  }

  async show(id: string): Promise<RunReport> {
    return readReport(this.#core.store, id);
  }
}
