import type { Limits } from "../limits.ts";
import { EVALUATION_RESULT_KIND } from "../values/artifact.ts";
import {
  type ArtifactReference,
  type Contract,
  type Criterion,
  REASONER_ID,
  type Step,
  sourcesOf,
  stepsIn,
  widthsOf,
} from "./contract.ts";
import type { Document, Path } from "./document.ts";
import { located, reportRepeats } from "./shape.ts";
import { listOf, quote, suggest } from "./wording.ts";

/** Every rule of a contract that needs neither its plugins nor its files. */
export function checkContract(document: Document, contract: Contract, limits: Limits): void {
  new Rules(document, contract).check();
  checkSweeps(document, contract, limits);
}

class Rules {
  readonly #document: Document;
  readonly #contract: Contract;
  /** Step id → its place in the order. */
  readonly #order: Map<string, number>;
  readonly #evaluators: Set<string>;
  /** Evaluation id → the place of the first step that names it. */
  readonly #firstUse = new Map<string, number>();

  constructor(document: Document, contract: Contract) {
    this.#document = document;
    this.#contract = contract;
    this.#order = new Map(contract.steps.map(({ id }, index) => [id, index] as const).reverse());
    this.#evaluators = new Set(Object.values(contract.evaluations).map(({ evaluator }) => evaluator));
  }

  check(): void {
    const { steps, plugins, acceptance, reasoner } = this.#contract;
    if (steps.length === 0 && !reasoner) {
      this.#document.report(["steps"], "is missing or empty. List at least one step, or add a reasoner.");
    }
    if (reasoner?.capabilities.length === 0 && !reasoner.candidates) {
      this.#document.report(["reasoner", "capabilities"], "is missing or empty. List what the reasoner may call.");
    }
    const namesake = reasoner && this.#order.get(REASONER_ID);
    if (namesake !== undefined)
      this.#document.report(["steps", namesake, "id"], "names the reasoner's steps. Rename it.");
    reportRepeats(
      this.#document,
      located(
        steps.map(({ id }) => id),
        "steps",
      ),
    );
    reportRepeats(this.#document, located(plugins.map(normalise), "plugins"));
    for (const [index, step] of steps.entries()) this.#step(step, index);
    this.#files();
    for (const [id, { artifacts, targets }] of Object.entries(this.#contract.evaluations)) {
      const before = this.#firstUse.get(id) ?? steps.length;
      this.#references(artifacts, before, ["evaluations", id, "artifacts"]);
      for (const [name, target] of Object.entries(targets)) {
        if ("step" in target) this.#references({ [name]: target }, before, ["evaluations", id, "targets"]);
      }
    }
    for (const [criterion, path] of located(acceptance, "acceptance")) this.#criterion(criterion, path);
  }

  #step({ capability, inputs, artifacts, after }: Step, index: number): void {
    const { evaluations } = this.#contract;
    this.#references(artifacts, index, ["steps", index, "artifacts"]);
    for (const [step, path] of located(after, "steps", index, "after")) this.#isEarlier(step, index, path);
    const id = inputs.evaluation_id;
    if (typeof id === "string" && evaluations[id]) {
      if (!this.#firstUse.has(id)) this.#firstUse.set(id, index);
      for (const name of Object.keys(artifacts)) {
        if (!evaluations[id].artifacts[name]) continue;
        this.#document.report(["steps", index, "artifacts", name], `is fixed by the evaluation ${id}. Remove it here.`);
      }
    } else if (this.#evaluators.has(capability)) {
      const path = ["steps", index, "inputs", "evaluation_id"];
      if (id === undefined) this.#document.report(path, "is missing. Name the evaluation that this step attempts.");
      else this.#unknown(path, id, "an evaluation", () => Object.keys(evaluations));
    }
  }

  /** `before` is the place of the step that needs the artifacts. */
  #references(references: Record<string, ArtifactReference>, before: number, parent: Path): void {
    const { artifacts } = this.#contract;
    for (const [name, reference] of Object.entries(references)) {
      const path = [...parent, name];
      if ("key" in reference) {
        if (artifacts[reference.key]) continue;
        if (this.#order.has(reference.key)) {
          this.#document.report(path, `names a step. Name one of its files, as ${reference.key}/FILE.`);
        } else this.#unknown(path, reference.key, "among the contract's artifacts", () => Object.keys(artifacts));
        continue;
      }
      if (this.#isEarlier(reference.step, before, path) && !/^[^/\\]+$/.test(reference.file)) {
        this.#document.report(path, `must be a step and a plain file name, as in ${reference.step}/out.csv.`);
      }
    }
  }

  #isEarlier(step: string, before: number, path: Path): boolean {
    const place = this.#order.get(step);
    if (place !== undefined && place < before) return true;
    if (place === undefined) this.#unknown(path, step, "a step", () => [...this.#order.keys()]);
    else this.#document.report(path, `needs the step ${step}, which has not run by then. Put that step earlier.`);
    return false;
  }

  #files(): void {
    const targets = new Map<string, string>();
    for (const [id, evaluation] of Object.entries(this.#contract.evaluations)) {
      for (const target of Object.values(evaluation.targets))
        if ("path" in target) targets.set(normalise(target.path), id);
    }
    for (const [key, { path, kind }] of Object.entries(this.#contract.artifacts)) {
      const id = targets.get(normalise(path));
      if (id !== undefined) {
        this.#document.report(
          ["artifacts", key],
          `is ${quote(path)}, a private target of the evaluation ${id}, and plugins could read it here. Remove it from artifacts.`,
        );
      }
      if (kind === EVALUATION_RESULT_KIND) {
        this.#document.report(
          ["artifacts", key, "kind"],
          `is ${kind}, which only an evaluation makes. Use another kind.`,
        );
      }
    }
  }

  #criterion({ min, max, evaluation, step }: Criterion, path: Path): void {
    if (this.#document.isFull) return;
    const report = (problem: string): void => this.#document.report(path, problem);
    const ids = (): string[] => Object.keys(this.#contract.evaluations);
    if (min === undefined && max === undefined) report("has no bound. Give min, max or both.");
    if (min !== undefined && max !== undefined && min > max)
      report("has min above max, so nothing can pass. Swap them.");

    if (step !== undefined) {
      if (evaluation !== undefined) report("names both an evaluation and a step. Keep one.");
      if (!this.#order.has(step)) this.#unknown([...path, "step"], step, "a step", () => [...this.#order.keys()]);
    } else if (evaluation === undefined) {
      if (ids().length > 0) report(`could read any of ${listOf(ids())}. Name one with "evaluation: ID".`);
      else report(`has no evaluation to read. Add one, or accept a plugin's own metric with "step: ID".`);
    } else if (!this.#contract.evaluations[evaluation]) {
      this.#unknown([...path, "evaluation"], evaluation, "an evaluation", ids);
    } else if (!this.#firstUse.has(evaluation) && !this.#contract.reasoner) {
      report(
        `reads ${evaluation}, which no step attempts. Add a step with "inputs: { evaluation_id: ${evaluation} }".`,
      );
    }
  }

  #unknown(path: Path, name: unknown, what: string, known: () => string[]): void {
    if (this.#document.isFull) return;
    this.#document.report(path, `names ${quote(name)}, which is not ${what}. ${suggest(name, known())}`);
  }
}

/** By spelling alone. Links and copies are for the kernel to find, once it reads the files. */
function normalise(path: string): string {
  const parts: string[] = [];
  for (const part of path.split("/")) {
    if (part === ".." && parts.length > 0 && parts.at(-1) !== "..") parts.pop();
    else if (part !== "" && part !== ".") parts.push(part);
  }
  return (path.startsWith("/") ? "/" : "") + parts.join("/");
}

/** The rules for steps that fan out. They count members, and make none, so a huge run is refused at once. */
function checkSweeps(document: Document, contract: Contract, limits: Limits): void {
  const { steps, evaluations, acceptance, reasoner } = contract;
  const widths = widthsOf(steps);
  const widthOf = (id: string) => widths.get(id) ?? 1;
  let total = reasoner?.maxSteps ?? 0;
  let waits = 0;
  for (const [{ id, forEach = [], artifacts, after }, path] of located(steps, "steps")) {
    total += widthOf(id);
    waits += widthOf(id) * after.reduce((sum, other) => sum + widthOf(other), 0);
    const other = stepsIn(artifacts).find((step) => widths.has(step) && widthOf(step) !== widthOf(id));
    if (other) {
      const problem = `makes ${widthOf(id)} calls, but reads the ${widthOf(other)} of ${other} one for one`;
      document.report(path, `${problem}. Give both lists the same length.`);
    }
    const member = forEach.findIndex((inputs) => Object.hasOwn(inputs, "evaluation_id"));
    if (member !== -1) document.report([...path, "for_each", member], "cannot vary evaluation_id. Give it in inputs.");
  }
  if (total > limits.runSteps) {
    const problem = `could come to ${total}, sweeps and the reasoner's included; the limit is ${limits.runSteps}`;
    document.report(["steps"], `${problem} (limits.runSteps).`);
  } else if (waits > 10 * limits.runSteps) {
    document.report(["steps"], `wait for ${waits} others in all. Put one plain step between sweeps joined by "after".`);
  }
  for (const [id, evaluation] of Object.entries(evaluations)) {
    const sweep = sourcesOf(evaluation).find((step) => widths.has(step));
    if (sweep) document.report(["evaluations", id], `takes a file of ${sweep}, which fans out. Name a single step.`);
  }
  for (const [{ step = "" }, path] of located(acceptance, "acceptance")) {
    if (widths.has(step)) document.report([...path, "step"], `is ${step}, which fans out. Name a single step.`);
  }
}
