import { limitExceeded } from "../../../src/limits.ts";
import type { LlmAnswer } from "../../../src/sdk/outside.ts";
import type { Session } from "../session.ts";
import type { Completion, Question } from "./model.ts";

const BYTES_PER_TOKEN = 4;

/** What a request is taken to cost until the provider says. */
export interface Estimate {
  inputTokens: number;
  outputTokens: number;
}

const tokensIn = (text: string): number => Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
const counted = (tokens: number | undefined) =>
  Number.isSafeInteger(tokens) && Number(tokens) >= 0 ? tokens : undefined;

/** One call's use of the model. Requests in flight count in full, so many at once cannot pass the limit. */
export class Meter {
  readonly #session: Session;
  readonly #inFlight = new Set<Estimate>();
  #requests = 0;
  #tokens = 0;

  constructor(session: Session) {
    this.#session = session;
  }

  reserve({ messages, maxTokens }: Question): Estimate {
    const { limits } = this.#session.services.environment;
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

  settle(estimate: Estimate, completion: Completion): LlmAnswer["usage"] {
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
    this.#session.charge("llm_tokens", inputTokens + outputTokens);
    const { inputUsdPerMillion: input, outputUsdPerMillion: output } = this.#session.services.environment.llm ?? {};
    if (input === undefined && output === undefined) return;
    this.#session.charge("cost_usd", (inputTokens * (input ?? 0) + outputTokens * (output ?? 0)) / 1e6);
  }
}
