import { type Decision, definePlugin, type JsonObject, type View, type ViewStep } from "glovebox/sdk";
import { nextPoint } from "./space.ts";
import { readTask, type Task } from "./task.ts";

interface Memo {
  tried: JsonObject[];
  best?: { point: JsonObject; score: number };
  /** What the last action was. */
  phase: "fit" | "score";
}

/** Each trial is two steps: a call with one point of the space, and an attempt with what it made. */
function next(view: View<Memo>): Decision<Memo> {
  const task = readTask(view);
  const { evaluation } = task;
  const last = view.memo ? view.steps.at(-1) : undefined;
  if (last?.error?.code === "BUDGET_EXCEEDED" || evaluation.callsLeft === 0) return { done: true };
  if (view.memo?.phase === "fit" && last?.success) {
    const attempt = { capability: evaluation.evaluator, inputs: { evaluation_id: evaluation.id } };
    return { ...attempt, artifacts: submission(task, last), memo: { ...view.memo, phase: "score" } };
  }

  const tried = view.memo?.tried ?? [];
  let best = view.memo?.best;
  const value = last?.trusted ? last.metrics[evaluation.best.metric] : undefined;
  if (value !== undefined) {
    const score = evaluation.best.goal === "max" ? value : -value;
    if (!best || score > best.score) best = { point: tried.at(-1) as JsonObject, score };
  }
  const point = view.stepsLeft >= 2 && nextPoint(task.space, task.seed, tried, best?.point);
  if (!point) return { done: true };
  const memo: Memo = { tried: [...tried, point], ...(best && { best }), phase: "fit" };
  return { capability: task.capability, inputs: { ...task.fixed, ...point }, artifacts: task.artifacts, memo };
}

/** For each of the evaluator's inputs, the output with its kind or its name; or else the only one, for the only one. */
function submission({ evaluator }: Task, { artifacts }: ViewStep): Record<string, string> {
  const inputs = Object.entries(evaluator.artifactInputs);
  const only = inputs.length === 1 && artifacts.length === 1 ? artifacts[0] : undefined;
  return Object.fromEntries(
    inputs.flatMap(([name, { kind = name }]) => {
      const found = artifacts.find((each) => each.kind === kind || each.name.split(".")[0] === name) ?? only;
      return found ? [[name, found.id]] : [];
    }),
  );
}

export default definePlugin({ createReasoner: () => ({ next }) });
