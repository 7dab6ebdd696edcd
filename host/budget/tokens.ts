import { GloveboxError } from "../../src/errors.ts";
import type { LlmOptions } from "../../src/formats/llm.ts";
import { type Limits, limitExceeded } from "../../src/limits.ts";
import type { LlmAnswer } from "../../src/sdk/outside.ts";
import { Serial } from "../store/turns.ts";
import type { Budget } from "./run-budget.ts";

const BYTES_PER_TOKEN = 4;
const COSTS = ["llm_tokens", "cost_usd"];

/** The call that asks the model. */
interface Spender {
  environment: { limits: Limits; llm: LlmOptions | undefined };
  budget: Budget | undefined;
  charge(name: string, amount: number): void;
  bill(what: "llmTokens", amount: number): void;
}

/** What a request is taken to cost until the provider says. */
export interface Estimate {
  inputTokens: number;
  outputTokens: number;
}

const tokensIn = (text: string): number => Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
const counted = (tokens: number | undefined) =>
  Number.isSafeInteger(tokens) && Number(tokens) >= 0 ? tokens : undefined;

/** A run's model requests stop when its budget is spent, whatever the plugin estimated. */
export function requireBudget({ budget, environment: { llm } }: Spender): void {
  for (const cost of COSTS) budget?.requireLeft(cost);
  if (llm && budget?.limits("cost_usd") && (llm.inputUsdPerMillion ?? llm.outputUsdPerMillion) === undefined) {
    const problem = "The run has a budget for cost_usd, and the model has no prices to count it by";
    const fix = "Set llm.input_usd_per_million and llm.output_usd_per_million in config.yaml, to 0 if it is free.";
    throw new GloveboxError("UNAVAILABLE", `${problem}. ${fix}`);
  }
}

/** One call's use of the model. Requests in flight count in full, so many at once cannot pass the limit. */
export class TokenReservations {
  readonly #call: Spender;
  readonly #inFlight = new Set<Estimate>();
  #requests = 0;
  #tokens = 0;
  readonly #turns = new Serial();

  constructor(call: Spender) {
    this.#call = call;
  }

  /** Under a budget, requests take turns. Many sent at once would all start before any was charged. */
  inTurn<Answer>(ask: () => Promise<Answer>): Promise<Answer> {
    return COSTS.some((cost) => this.#call.budget?.limits(cost)) ? this.#turns.run(ask) : ask();
  }

  reserve({ messages, maxTokens }: { messages: unknown; maxTokens: number }): Estimate {
    const { limits } = this.#call.environment;
    if (++this.#requests > limits.llmRequestsPerCall) {
      throw limitExceeded("The call asked the model too often", limits, "llmRequestsPerCall");
    }
    const estimate = { inputTokens: tokensIn(JSON.stringify(messages)), outputTokens: maxTokens };
    const all = [...this.#inFlight, estimate];
    if (all.reduce((sum, each) => sum + each.inputTokens + each.outputTokens, this.#tokens) > limits.llmTokensPerCall) {
      throw limitExceeded("This request could take the call past its tokens", limits, "llmTokensPerCall");
    }
    this.#inFlight.add(estimate);
    return estimate;
  }

  /** For a request that failed. */
  release(estimate: Estimate): void {
    this.#inFlight.delete(estimate);
  }

  settle(estimate: Estimate, completion: Partial<Estimate> & { text: string }): LlmAnswer["usage"] {
    const inputTokens = counted(completion.inputTokens) ?? estimate.inputTokens;
    const outputTokens = counted(completion.outputTokens) ?? tokensIn(completion.text);
    if (this.#inFlight.delete(estimate)) this.#charge({ inputTokens, outputTokens });
    return { inputTokens, outputTokens, totalTokens: inputTokens + outputTokens };
  }

  /** The provider may bill a request that nobody waited for, so leaving one behind is not free. */
  end(): void {
    for (const estimate of this.#inFlight) this.#charge(estimate);
    this.#inFlight.clear();
  }

  #charge({ inputTokens, outputTokens }: Estimate): void {
    this.#tokens += inputTokens + outputTokens;
    this.#call.charge("llm_tokens", inputTokens + outputTokens);
    this.#call.bill("llmTokens", inputTokens + outputTokens);
    const { inputUsdPerMillion: input, outputUsdPerMillion: output } = this.#call.environment.llm ?? {};
    if (input === undefined && output === undefined) return;
    this.#call.charge("cost_usd", (inputTokens * (input ?? 0) + outputTokens * (output ?? 0)) / 1e6);
  }
}
