// A run contract once it has been read, and the calls that it asks for.
import type { ArtifactType } from "../values/artifact.ts";
import type { JsonObject } from "../values/json.ts";
import type { Source } from "./document.ts";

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
  source: Source;
}

/** The reasoner's actions are called `reasoner[1]`, `reasoner[2]` and so on. */
export const REASONER_ID = "reasoner";

/** One call that a contract asks for: a step, or one member of a step that fans out. */
export interface Task extends Pick<Step, "id" | "capability" | "inputs" | "artifacts"> {
  /** The place of its step in the contract. */
  index: number;
  /** Which member of its step it is, from 0. */
  member?: number;
  /** The ids of the tasks that must finish first. They are all earlier in the list. */
  needs: string[];
}

/** No written id holds brackets, so this one is always free. */
export function memberId(id: string, member: number): string {
  return `${id}[${member + 1}]`;
}

export function stepsIn(references: Record<string, ArtifactReference>): string[] {
  return Object.values(references).flatMap((reference) => ("step" in reference ? [reference.step] : []));
}

/** The steps that an evaluation takes targets or artifacts from. */
export function sourcesOf({ targets, artifacts }: Contract["evaluations"][string]): string[] {
  return [
    ...Object.values(targets).flatMap((target) => ("step" in target ? [target.step] : [])),
    ...stepsIn(artifacts),
  ];
}

/** Step id → its number of members, for those that fan out. A step that reads a sweep's file fans out with it. */
export function widthsOf(steps: Step[]): Map<string, number> {
  const widths = new Map<string, number>();
  for (const { id, forEach, artifacts } of steps) {
    const width = forEach?.length ?? widths.get(stepsIn(artifacts).find((step) => widths.has(step)) ?? "");
    if (width !== undefined) widths.set(id, width);
  }
  return widths;
}

export function* tasksOf({ steps, evaluations }: Pick<Contract, "steps" | "evaluations">): Generator<Task> {
  const widths = widthsOf(steps);
  const membersOf = (id: string): string[] =>
    widths.has(id) ? Array.from({ length: widths.get(id) ?? 0 }, (_, member) => memberId(id, member)) : [id];
  const lastAttempt = new Map<string, string>();

  for (const [index, step] of steps.entries()) {
    const named = step.inputs.evaluation_id;
    const evaluationId = typeof named === "string" && Object.hasOwn(evaluations, named) ? named : undefined;
    const evaluation = evaluationId === undefined ? undefined : evaluations[evaluationId];
    const shared = [...step.after.flatMap(membersOf), ...(evaluation ? sourcesOf(evaluation) : [])];

    for (let member = 0; member < (widths.get(step.id) ?? 1); member++) {
      const id = widths.has(step.id) ? memberId(step.id, member) : step.id;
      const artifacts = Object.fromEntries(
        Object.entries(step.artifacts).map(([name, reference]) => [
          name,
          "step" in reference && widths.has(reference.step)
            ? { ...reference, step: memberId(reference.step, member) }
            : reference,
        ]),
      );
      // Attempts at one evaluation keep their order, so that "the last" and `max_calls` do not depend on timing.
      const earlier = evaluationId && lastAttempt.get(evaluationId);
      if (evaluationId) lastAttempt.set(evaluationId, id);
      yield {
        id,
        index,
        artifacts,
        capability: step.capability,
        ...(widths.has(step.id) && { member }),
        inputs: { ...step.inputs, ...step.forEach?.[member] },
        needs: [...new Set([...shared, ...stepsIn(artifacts), ...(earlier ? [earlier] : [])])],
      };
    }
  }
}
