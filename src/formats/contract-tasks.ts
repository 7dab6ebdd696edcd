import type { ArtifactReference, Contract, Step } from "./contract.ts";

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

export function tasksOf({ steps, evaluations }: Pick<Contract, "steps" | "evaluations">): Task[] {
  const widths = widthsOf(steps);
  const membersOf = (id: string): string[] =>
    widths.has(id) ? Array.from({ length: widths.get(id) ?? 0 }, (_, member) => memberId(id, member)) : [id];
  const lastAttempt = new Map<string, string>();

  return steps.flatMap((step, index) => {
    const named = step.inputs.evaluation_id;
    const evaluationId = typeof named === "string" && Object.hasOwn(evaluations, named) ? named : undefined;
    const evaluation = evaluationId === undefined ? undefined : evaluations[evaluationId];
    const shared = [...step.after.flatMap(membersOf), ...(evaluation ? sourcesOf(evaluation) : [])];

    return membersOf(step.id).map((id, member): Task => {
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
      return {
        ...{ id, index, artifacts, capability: step.capability },
        ...(widths.has(step.id) && { member }),
        inputs: { ...step.inputs, ...step.forEach?.[member] },
        needs: [...new Set([...shared, ...stepsIn(artifacts), ...(earlier ? [earlier] : [])])],
      };
    });
  });
}
