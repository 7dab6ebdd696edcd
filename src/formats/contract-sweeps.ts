import type { Limits } from "../limits.ts";
import type { Contract } from "./contract.ts";
import { sourcesOf, stepsIn, widthsOf } from "./contract-tasks.ts";
import type { Document } from "./document.ts";
import { located } from "./shape.ts";

/** The rules for steps that fan out. They count members, and make none, so a huge run is refused at once. */
export function checkSweeps(document: Document, contract: Contract, limits: Limits): void {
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
