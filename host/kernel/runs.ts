import { GloveboxError } from "../../src/errors.ts";
import {
  type RunOverview,
  type RunReport,
  type RunSummary,
  readOverview,
  readReport,
  type StepReport,
  summaryOf,
} from "../runs/report.ts";
import type { ResumeOptions } from "../runs/runner.ts";
import { everyItem, type Page, type PageQuery } from "../store/index.ts";
import type { Core } from "./core.ts";

export type { EvaluationReport, RunOverview, StepProgress } from "../runs/report.ts";
export type { ResumeOptions } from "../runs/runner.ts";

/** All but `resume` work on a run that another process drives, and need no engine. */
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

  /** One page of `list()`. */
  async page(query: PageQuery = {}): Promise<Page<RunSummary>> {
    const page = this.#core.store.runs.list(query);
    return { ...page, items: page.items.map(summaryOf) };
  }

  async show(id: string): Promise<RunReport> {
    return readReport(this.#core.store, id);
  }

  /** `show()` without the steps. */
  async overview(id: string): Promise<RunOverview> {
    return readOverview(this.#core.store, id);
  }

  /** One page of a run's finished steps, in the contract's order. */
  async steps(id: string, { cursor = 0, limit = 100 }: Omit<PageQuery, "newestFirst"> = {}): Promise<Page<StepReport>> {
    const { runs } = this.#core.store;
    if (!Number.isSafeInteger(cursor) || !Number.isSafeInteger(limit) || limit < 1) {
      throw new GloveboxError("INVALID_INPUT", "A page's cursor is a whole number, and its limit one of 1 or more.");
    }
    runs.get(id);
    const steps = runs.steps<StepReport>(id, { from: cursor, limit: limit + 1 });
    const next = steps[limit]?.position;
    return { items: steps.slice(0, limit).map(({ result }) => result), ...(next !== undefined && { next }) };
  }

  /** Settles once the run has stopped. Steps that have spent budget or change the world finish first. */
  async pause(id: string): Promise<RunSummary> {
    await this.#core.runner.stop(id, "pause");
    return summaryOf(this.#core.store.runs.get(id));
  }

  /** Ends the run for good, and settles once it has stopped. */
  async cancel(id: string): Promise<RunSummary> {
    await this.#core.runner.stop(id, "cancel");
    return summaryOf(this.#core.store.runs.get(id));
  }

  /** Drives a paused or interrupted run on, as `kernel.run` does. */
  resume(id: string, options: ResumeOptions = {}): Promise<RunReport> {
    return this.#core.runner.resume(id, options);
  }
}
