import { type Decision, definePlugin, type View } from "glovebox/sdk";
import type { Calls } from "./plugin.types.ts";

export type Range = { low: number; high: number };

const CLOSE_ENOUGH = 0.001;

/** All its state is in the memo, since a run can resume in a new process. */
export function decide(view: Pick<View<Range>, "inputs" | "steps" | "memo">): Decision<Range> {
  let { low, high } = view.memo ?? { low: Number(view.inputs.low), high: Number(view.inputs.high) };
  const last = view.memo && view.steps.at(-1);
  if (last) {
    const { miss } = last.metrics;
    if (miss === undefined) throw new Error(`${last.id} measured nothing: ${last.error?.message}`);
    if (Math.abs(miss) < CLOSE_ENOUGH) return { done: true };
    if (miss > 0) high = (low + high) / 2;
    else low = (low + high) / 2;
  }
  return { capability: "PLUGIN_ID.measure", inputs: { x: (low + high) / 2 }, memo: { low, high } };
}

export default definePlugin<Calls>({
  createReasoner: () => ({ next: (view: View<Range>) => decide(view) }),
  execute: (_capability, inputs) => ({ metrics: { miss: inputs.x ** 2 - 2 } }),
});
