import { type Context, type Decision, definePlugin, type View, type ViewEvaluation } from "glovebox/sdk";
import { CAPABILITY, candidateFiles } from "./candidate.ts";
import { codeIn, describeOutcome, describeTask, RULES } from "./prompt.ts";

interface Trial {
  code: string;
  outcome: string;
  /** Higher is better. */
  score?: number;
}

interface Memo {
  /** The best trial and the latest ones, oldest first. The last is under way. */
  trials: Trial[];
  phase: "run" | "score";
}

interface Settings {
  evaluation?: string;
  artifacts?: string[];
  max_tokens?: number;
}

const KEYS = ["evaluation", "artifacts", "max_tokens"];
const LATEST_TRIALS = 3;
const ASKS_FOR_CODE = 3;

async function next(view: View<Memo>, ctx: Context): Promise<Decision<Memo>> {
  const { evaluation, slot, input, inputs, maxTokens } = readTask(view);
  const last = view.memo ? view.steps.at(-1) : undefined;
  if (last?.error?.code === "BUDGET_EXCEEDED" || evaluation.callsLeft === 0) return { done: true };
  const trials = view.memo?.trials ?? [];
  const current = trials.at(-1);
  if (current && last) {
    current.outcome = `${current.outcome}\n${describeOutcome(last)}`.trim();
    const value = last.trusted && evaluation.best ? last.metrics[evaluation.best.metric] : undefined;
    if (value !== undefined) current.score = evaluation.best?.goal === "max" ? value : -value;
  }
  const output = view.memo?.phase === "run" && last?.success && last.artifacts[0];
  if (output) {
    const attempt = { capability: evaluation.evaluator, inputs: { evaluation_id: evaluation.id } };
    return { ...attempt, artifacts: { [slot]: output.id }, memo: { trials, phase: "score" } };
  }
  if (view.stepsLeft < 2 || view.budgetLeft.experiment === 0) return { done: true };

  const top = Math.max(...trials.map(({ score = Number.NEGATIVE_INFINITY }) => score));
  const best = trials.find(({ score }) => score === top);
  const kept = trials.filter((trial, index) => trial === best || index >= trials.length - LATEST_TRIALS);
  const code = await askForCode(await describeTask(view.goal, inputs, input.description, ctx), kept, maxTokens, ctx);
  if (code === undefined) return { done: true };
  const kind = input.kind ?? "predictions";
  const keys = inputs.map(({ key }) => key);
  return {
    ...{ capability: CAPABILITY, inputs: { output_kind: kind }, plugin: { files: candidateFiles(code, keys, kind) } },
    artifacts: Object.fromEntries(inputs.map(({ key, id }) => [key, id])),
    memo: { trials: [...kept, { code, outcome: "" }], phase: "run" },
  };
}

function readTask({ inputs: given, candidates, evaluations, capabilities, artifacts }: View<Memo>) {
  const unknown = Object.keys(given).find((key) => !KEYS.includes(key));
  if (unknown) throw new Error(`reasoner.inputs.${unknown} is not a known key. Use ${KEYS.join(", ")}.`);
  if (!candidates) throw new Error("It writes code, so the contract needs reasoner.candidates: true.");
  const { evaluation: id, artifacts: keys, max_tokens: maxTokens = 4096 } = given as Settings;
  const found = evaluations.filter((each) => id === undefined || each.id === id);
  if (found.length !== 1) {
    throw new Error(
      "List an evaluator in reasoner.capabilities, and name one of its evaluations in reasoner.inputs.evaluation.",
    );
  }
  const evaluation = found[0] as ViewEvaluation;
  const [first] = Object.entries(capabilities.find((each) => each.id === evaluation.evaluator)?.artifactInputs ?? {});
  if (!first) throw new Error(`${evaluation.evaluator} takes no artifact, so it cannot score a program's output.`);
  const missing = keys?.find((key) => !artifacts.some((each) => each.key === key));
  if (missing) throw new Error(`reasoner.inputs.artifacts names ${missing}, which the run does not have.`);
  const inputs = artifacts.filter(({ key }) => keys?.includes(key) ?? !key.includes("/"));
  return { evaluation, slot: first[0], input: first[1], inputs, maxTokens };
}

/** Gives `undefined` when the model is done, or will not write code. */
async function askForCode(task: string, trials: Trial[], maxTokens: number, ctx: Context): Promise<string | undefined> {
  const messages: { role: "system" | "user" | "assistant"; content: string }[] = [
    { role: "system", content: RULES },
    { role: "user", content: task },
  ];
  const exchange = (answer: string, reply: string) =>
    messages.push({ role: "assistant", content: answer || "(nothing)" }, { role: "user", content: reply });
  for (const { code, outcome } of trials) exchange(`\`\`\`ts\n${code}\`\`\``, `${outcome}\nWrite a better one.`);
  let cutOff = 0;
  for (let asks = 0; asks < ASKS_FOR_CODE; asks++) {
    const { text, finishReason } = await ctx.llm.complete({ messages, maxTokens });
    // Any whole block in such an answer may be a fragment that came before the program.
    if (finishReason === "length") {
      cutOff++;
      exchange(
        text,
        `That was cut off at the limit of ${maxTokens} tokens. Answer with a shorter program, and no prose.`,
      );
      continue;
    }
    const code = codeIn(text);
    if (code !== undefined || /\bDONE\W*$/.test(text)) return code;
    exchange(text, "That held no complete code block. Answer with one, or with DONE.");
  }
  if (cutOff === ASKS_FOR_CODE) {
    const problem = `${cutOff} answers in a row were cut off at ${maxTokens} tokens. Raise reasoner.inputs.max_tokens.`;
    // An error would end the run as failed, whatever it has scored.
    if (trials.length === 0) throw new Error(problem);
    console.warn(problem);
  }
  return undefined;
}

export default definePlugin({ createReasoner: () => ({ next }) });
