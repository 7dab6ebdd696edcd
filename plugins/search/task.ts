import type { JsonObject, View, ViewCapability, ViewEvaluation } from "glovebox/sdk";
import { checkSpace, type Space } from "./space.ts";

interface Settings {
  space?: unknown;
  capability?: string;
  evaluation?: string;
  fixed?: JsonObject;
  artifacts?: Record<string, string>;
  seed?: number;
}

const KEYS = ["space", "capability", "evaluation", "fixed", "artifacts", "seed"];

/** What to tune, from the contract's `reasoner.inputs`. */
export interface Task {
  space: Space;
  seed: number;
  fixed: JsonObject;
  capability: string;
  artifacts: Record<string, string>;
  evaluation: ViewEvaluation & Required<Pick<ViewEvaluation, "best">>;
  evaluator: ViewCapability;
}

export function readTask(view: View<unknown>): Task {
  const unknown = Object.keys(view.inputs).find((key) => !KEYS.includes(key));
  if (unknown) throw new Error(`reasoner.inputs.${unknown} is not a known key. Use ${KEYS.join(", ")}.`);
  const { space, fixed = {}, artifacts: keys = {}, seed = 1, ...named } = view.inputs as Settings;
  checkSpace(space);
  const { best, ...evaluation } = choose(view.evaluations, named.evaluation, "evaluation");
  if (!best)
    throw new Error(`The search needs to know what is better. Give ${evaluation.id} a best: { metric, goal }.`);
  const isEvaluator = ({ id }: ViewCapability) => view.evaluations.some(({ evaluator }) => evaluator === id);
  const models = view.capabilities.filter((each) => !isEvaluator(each));
  const model = choose(models, named.capability, "capability");
  const stray = Object.keys({ ...fixed, ...space }).find((key) => !model.inputSchema.some(({ name }) => name === key));
  if (stray && !model.jsonSchema) throw new Error(`${model.id} has no input ${stray}. Check reasoner.inputs.`);

  const artifacts = Object.entries(model.artifactInputs).flatMap(([name, { required }]) => {
    const found = view.artifacts.find(({ key }) => key === (keys[name] ?? name));
    if (found) return [[name, found.id]];
    if (!required && !keys[name]) return [];
    throw new Error(`${model.id} needs the artifact ${name}. Name one in reasoner.inputs.artifacts.`);
  });
  const evaluator = view.capabilities.find(({ id }) => id === evaluation.evaluator) as ViewCapability;
  const chosen = { capability: model.id, artifacts: Object.fromEntries(artifacts) };
  return { space, seed, fixed, ...chosen, evaluation: { ...evaluation, best }, evaluator };
}

function choose<Item extends { id: string }>(items: Item[], id: string | undefined, what: string): Item {
  const [first, second] = items.filter((item) => id === undefined || item.id === id);
  if (first && !second) return first;
  const known = items.map((item) => item.id).join(", ") || "none";
  throw new Error(`Name the ${what} in reasoner.inputs.${what}. reasoner.capabilities offers: ${known}.`);
}
