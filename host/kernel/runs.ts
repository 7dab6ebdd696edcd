import {
  NO_OPTIONS,
  type NoOptions,
  optionalFlag,
  optionsOf,
  readOptions,
  wholeNumber,
} from "../../src/formats/options.ts";
import {
  forEachStep,
  type RunOverview,
  type RunReport,
  type RunSummary,
  readOverview,
  readReport,
  type StepReport,
  summaryOf,
} from "../runs/report.ts";
import type { ResumeOptions } from "../runs/runner.ts";
import { everyItem, type Page, type PageQuery, type StoredStep } from "../store/index.ts";
import { collectWithin, inTurns } from "../store/turns.ts";
import type { Core } from "./core.ts";

export type { EvaluationReport, RunOverview, StepProgress } from "../runs/report.ts";
export type { ResumeOptions } from "../runs/runner.ts";

const RANGE = { cursor: wholeNumber(0), limit: wholeNumber(1) };
/** @internal */
export const PAGE_FIELDS = { ...RANGE, newestFirst: optionalFlag };
const PAGE = optionsOf(PAGE_FIELDS);
const STEPS = optionsOf(RANGE);

/** All but `resume` work on a run that another process drives, and need no engine. */
export class Runs {
  readonly #core: Core;

  /** @internal */
  constructor(core: Core) {
    this.#core = core;
  }

  /** Reports without their steps, newest first. */
  async list(options: NoOptions = {}): Promise<RunSummary[]> {
    readOptions(NO_OPTIONS, options, "runs.list()");
    const all = everyItem(({ cursor }) => this.#core.store.runs.list({ cursor }));
    const problem = "There are too many runs to list, so prune them, or read them with runs.page()";
    return inTurns(collectWithin(all, summaryOf, this.#core.limits, problem));
  }

  /** One page of `list()`. */
  async page(query: PageQuery = {}): Promise<Page<RunSummary>> {
    const page = this.#core.store.runs.list(readOptions(PAGE, query, "runs.page()"));
    return { ...page, items: page.items.map(summaryOf) };
  }

  async show(id: string, options: NoOptions = {}): Promise<RunReport> {
    readOptions(NO_OPTIONS, options, "runs.show()");
    return readReport(this.#core.store, id);
  }

  /** `show()` without the steps. */
  async overview(id: string, options: NoOptions = {}): Promise<RunOverview> {
    readOptions(NO_OPTIONS, options, "runs.overview()");
    return readOverview(this.#core.store, id);
  }

  /** One page of a run's finished steps, in the contract's order. */
  async steps(id: string, query: Omit<PageQuery, "newestFirst"> = {}): Promise<Page<StepReport>> {
    const { store } = this.#core;
    const { cursor = 0, limit = 100 } = readOptions(STEPS, query, "runs.steps()");
    store.runs.get(id);
    const page: Page<StepReport> = { items: [] };
    const add = ({ position, result }: StoredStep<StepReport>) => {
      if (page.items.length < limit) page.items.push(result);
      else page.next = position;
      return page.next === undefined;
    };
    await forEachStep(store, id, add, cursor);
    return page;
  }

  /** Settles once the run has stopped. Steps that have spent budget or change the world finish first. */
  async pause(id: string, options: NoOptions = {}): Promise<RunSummary> {
    readOptions(NO_OPTIONS, options, "runs.pause()");
    await this.#core.runner.stop(id, "pause");
    return summaryOf(this.#core.store.runs.get(id));
  }

  /** Ends the run for good, and settles once it has stopped. It then rejects if a job could not be cancelled. */
  async cancel(id: string, options: NoOptions = {}): Promise<RunSummary> {
    readOptions(NO_OPTIONS, options, "runs.cancel()");
    await this.#core.runner.stop(id, "cancel");
    return summaryOf(this.#core.store.runs.get(id));
  }

  /** Drives a paused or interrupted run on, as `kernel.run` does. */
  resume(id: string, options: ResumeOptions = {}): Promise<RunReport> {
    return this.#core.runner.resume(id, options);
  }
}
