import type { Kernel } from "../kernel/index.ts";

/** More would crowd out the plot. The lineage has the rest. */
const MOST_STEPS = 8;

/** The steps that made what an attempt submitted, and those that made their files in turn. The nearest come first. */
export async function stepsBehind({ runs, inspect }: Kernel, runId: string, resultId: string) {
  // An artifact does not name its step, so every step is looked at.
  const makers = new Map<string, { step: string; parents: string[] }>();
  for (let cursor: number | undefined = 0; cursor !== undefined; ) {
    const page = await runs.steps(runId, { cursor });
    for (const { id: step, artifacts } of page.items) {
      for (const { id, parents } of artifacts) makers.set(id, { step, parents });
    }
    cursor = page.next;
  }

  const steps = new Set<string>();
  // A set's iterator reaches what is added meanwhile, which makes this breadth first.
  const ancestors = new Set((await inspect.artifact(resultId)).parents);
  for (const id of ancestors) {
    const maker = makers.get(id);
    if (!maker) continue;
    steps.add(maker.step);
    for (const parent of maker.parents) ancestors.add(parent);
  }

  const nearest = [...steps].slice(0, MOST_STEPS).map(async (step) => {
    const { id, capability, inputs, candidate } = await inspect.step(runId, step);
    return { id, capability, inputs, candidate };
  });
  return { steps: await Promise.all(nearest), more: steps.size - nearest.length };
}
