import type { Limits } from "../limits.ts";
import type { ArtifactType } from "../values/artifact.ts";
import type { JsonObject } from "../values/json.ts";
import { checkContract } from "./contract-rules.ts";
import { CONTRACT, type WrittenContract } from "./contract-shape.ts";
import { Document } from "./document.ts";
import { readShape } from "./shape.ts";

/** One of the contract's `artifacts`, or a file that an earlier step returns. */
export type ArtifactReference = { key: string } | StepFile;

export interface StepFile {
  step: string;
  file: string;
}

export interface ContractArtifact {
  path: string;
  type: ArtifactType;
  kind?: string;
}

export interface ContractEvaluation {
  /** A capability's id or alias. */
  evaluator: string;
  /** A file, or a private artifact of a `generates_targets` step. */
  targets: Record<string, { path: string } | StepFile>;
  inputs: JsonObject;
  /** Artifacts that every attempt gets, and that a step cannot replace. */
  artifacts: Record<string, ArtifactReference>;
  maxCalls: number;
  significantDigits: number;
  /** The share of rows that are held back. Where the file gives none, the run's plan fills in the default. */
  holdout?: number;
  /** Which attempt counts. Absent: the last. */
  best?: Best;
}

export interface Best {
  metric: string;
  goal: "min" | "max";
}

export interface Step {
  id: string;
  capability: string;
  inputs: JsonObject;
  artifacts: Record<string, ArtifactReference>;
  /** One call for each, with these over `inputs`. */
  forEach?: JsonObject[];
  /** Steps that it waits for, beside those whose files it reads. */
  after: string[];
  /** The capability of the executor on which it runs. Absent: it runs here. */
  executor?: string;
  resources?: { cpus: number; memoryMb?: number };
}

export interface ContractReasoner {
  plugin: string;
  goal: string;
  inputs: JsonObject;
  capabilities: string[];
  maxSteps: number;
  candidates: boolean;
}

/** Exactly one of `evaluation` and `step` is set, and at least one of `min` and `max`. */
export interface Criterion {
  metric: string;
  min?: number;
  max?: number;
  evaluation?: string;
  step?: string;
}

/** Paths are as written, relative to the file, with forward slashes. Nothing here has looked at the disk. */
export interface Contract {
  name: string;
  description: string;
  plugins: string[];
  artifacts: Record<string, ContractArtifact>;
  evaluations: Record<string, ContractEvaluation>;
  steps: Step[];
  reasoner?: ContractReasoner;
  budget: Record<string, number>;
  acceptance: Criterion[];
  /** For the checks that need plugins or files: `source.report(["steps", 0, "capability"], "is …")`. */
  source: Pick<Document, "locate" | "report" | "reportAt" | "throwProblems">;
}

/** Reads a run contract. Throws `INVALID_CONTRACT`, with one `file:line: cause. Mend` for each problem. */
export function parseContract(text: string, file: string, limits: Limits): Contract {
  const document = new Document(text, file, "INVALID_CONTRACT", limits);
  const written = readShape(document, CONTRACT, document.value);
  document.throwProblems();
  const contract = toContract(written as WrittenContract, document);
  checkContract(document, contract, limits);
  document.throwProblems();
  return contract;
}

function toContract(written: WrittenContract, source: Document): Contract {
  const [first, second] = Object.keys(written.evaluations);
  const onlyEvaluation = second === undefined ? first : undefined;
  return {
    name: written.name,
    description: written.description,
    plugins: written.plugins,
    artifacts: written.artifacts,
    evaluations: mapTable(written.evaluations, (evaluation) => ({
      evaluator: evaluation.evaluator,
      targets: mapTable(evaluation.targets, ({ path = "", from }) =>
        from ? (toReference(from) as StepFile) : { path },
      ),
      inputs: evaluation.inputs,
      artifacts: mapTable(evaluation.artifacts, toReference),
      maxCalls: evaluation.max_calls,
      significantDigits: evaluation.significant_digits,
      ...(evaluation.holdout !== undefined && { holdout: evaluation.holdout }),
      ...(evaluation.best && { best: evaluation.best }),
    })),
    steps: written.steps.map(({ for_each: forEach, resources, ...step }) => ({
      ...step,
      ...(forEach && { forEach }),
      ...(resources && { resources: { cpus: resources.cpus, memoryMb: resources.memory_mb } }),
      artifacts: mapTable(step.artifacts, toReference),
    })),
    ...(written.reasoner && { reasoner: toReasoner(written.reasoner) }),
    budget: written.budget,
    acceptance: written.acceptance.map((criterion) =>
      onlyEvaluation && !criterion.step ? { evaluation: onlyEvaluation, ...criterion } : criterion,
    ),
    source,
  };
}

function toReasoner({ max_steps: maxSteps, ...rest }: NonNullable<WrittenContract["reasoner"]>): ContractReasoner {
  return { ...rest, maxSteps };
}

function toReference(text: string): ArtifactReference {
  const slash = text.indexOf("/");
  return slash === -1 ? { key: text } : { step: text.slice(0, slash), file: text.slice(slash + 1) };
}

function mapTable<From, To>(table: Record<string, From>, convert: (item: From) => To): Record<string, To> {
  const entries = Object.entries(table).map(([key, item]) => [key, convert(item)]);
  return Object.setPrototypeOf(Object.fromEntries(entries), null);
}
