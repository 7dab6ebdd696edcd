import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { GloveboxError, messageOf } from "../../../src/errors.ts";
import type { LlmOptions } from "../../../src/formats/llm.ts";
import { DEFAULT_MAX_TOKENS } from "../../../src/protocol/payloads.ts";
import type { LlmAnswer } from "../../../src/sdk/outside.ts";
import type { Permit } from "../../authority/permissions.ts";
import { requireBudget, TokenReservations } from "../../budget/tokens.ts";
import type { ServiceEnvironment } from "../context.ts";
import { SecretRedactor } from "../redactor.ts";
import { listOf, type Request, type ServiceGroup, service } from "../service.ts";
import { refusalFor, retryAfterMs } from "./failure.ts";
import type { Completion, Model, Provider, Question } from "./model.ts";

const PROVIDERS: Record<LlmOptions["provider"], { keyName: string; load(): Promise<Provider> }> = {
  openai: { keyName: "OPENAI_API_KEY", load: () => import("./openai.ts") },
  anthropic: { keyName: "ANTHROPIC_API_KEY", load: () => import("./anthropic.ts") },
};

const MAX_MESSAGES = 100_000;
const MESSAGE = z.strictObject({ role: z.enum(["system", "user", "assistant"]), content: z.string() });
const hasSome = (list: unknown[]) => list.length > 0;

const REQUEST = z.strictObject({
  messages: listOf(MESSAGE, MAX_MESSAGES).refine(hasSome, "is empty"),
  maxTokens: z.int().positive().optional(),
  temperature: z.number().min(0).max(2).optional(),
  stop: listOf(z.string().min(1).max(256), 4).refine(hasSome, "is empty").optional(),
});

type Asking = Request<z.infer<typeof REQUEST>, Permit<"llm_call">>;

interface Connection {
  model: Model;
  redactor: SecretRedactor;
}

async function connect(options: LlmOptions | undefined): Promise<Connection> {
  if (!options) {
    const fix = "Add llm: { provider, model } to config.yaml in the data folder, or to the options of Kernel.open().";
    throw new GloveboxError("UNAVAILABLE", `No model is set up. ${fix}`);
  }
  const provider = PROVIDERS[options.provider];
  // The provider's usual key is never sent to another address unasked.
  const keyName = options.apiKeyEnv ?? (options.baseUrl ? undefined : provider.keyName);
  const key = options.apiKey ?? (keyName && process.env[keyName]?.trim());
  if (!key && keyName) {
    // A key pasted into the wrong field would be quoted here.
    const where = options.apiKeyEnv ? "the environment variable that the llm settings name" : keyName;
    throw new GloveboxError("UNAVAILABLE", `The model has no key. The operator must set ${where}.`);
  }
  // A local server needs no key, but the clients insist on one.
  return {
    model: (await provider.load()).connect(options, key ?? "none"),
    redactor: new SecretRedactor(key ? [key] : []),
  };
}

async function ask({ call, permit }: Asking, { model, redactor }: Connection, question: Question): Promise<Completion> {
  const { signal } = call;
  for (let tries = 1; ; tries++) {
    try {
      const completion = await model(question, signal);
      return { ...completion, text: redactor.text(z.string().parse(completion.text)) };
    } catch (error) {
      signal.throwIfAborted();
      const waitMs = retryAfterMs(error, tries);
      if (waitMs === undefined) {
        call.warn("A request to the model failed", redactor.text(messageOf(error)));
        throw refusalFor(error);
      }
      await sleep(waitMs, undefined, { signal });
      permit.check();
    }
  }
}

/** `llm_call`: the operator's model. The plugin chooses neither the model nor the address, and never sees the key. */
export function create({ llm }: ServiceEnvironment): ServiceGroup {
  let connection: Connection | undefined;
  const answer = async (asking: Asking) => {
    const { call, args: request, permit } = asking;
    permit.use();
    requireBudget(call);
    connection ??= await connect(llm);
    const ceiling = call.caller.maxTokens ?? DEFAULT_MAX_TOKENS;
    const question = { ...request, maxTokens: Math.min(request.maxTokens ?? ceiling, ceiling) };
    const tokens = call.state(TokenReservations);
    const estimate = tokens.reserve(question);
    try {
      const completion = await ask(asking, connection, question);
      const { text, finishReason, failure } = completion;
      const usage = tokens.settle(estimate, completion);
      if (!failure) return { value: { text, usage, finishReason } satisfies LlmAnswer };
      call.warn("A request to the model failed", connection.redactor.text(failure.message));
      throw refusalFor(failure);
    } finally {
      tokens.release(estimate);
    }
  };
  const inTurn = (asking: Asking) => asking.call.state(TokenReservations).inTurn(() => answer(asking));
  return { services: [service("llm.complete", REQUEST, inTurn)] };
}
