import { evaluationContext } from "../../src/protocol/evaluation.ts";
import { type CallFacts, DEFAULT_MAX_TOKENS } from "../../src/protocol/payloads.ts";
import type { Artifact, CallerContext, Context } from "../../src/sdk/context.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import type { JsonObject } from "../../src/values/json.ts";
import { artifactOf, artifactsOf, listArtifacts, readAsset } from "./artifacts.ts";
import type { GuestCall } from "./call.ts";
import { candidateFor } from "./services/candidate.ts";
import { type ContextParts, SERVICES } from "./services/index.ts";

/** The parts of `ctx` that act. Most calls use none, so each is made on first use. */
const PARTS: ContextParts<Omit<Context, keyof CallContext>> = {
  signal: (call) => call.signal,
  progress: (call) => (fraction, message) => call.progress(fraction, message),
  readArtifact: (call) => async (id) => artifactOf(call, await call.ask<ArtifactRecord>("artifact.get", { id })),
  artifactGraph: (call) => () => listArtifacts(call),
  asset: (call) => (name) => readAsset(call, name),
  ...SERVICES,
};

/** The parts of `ctx` that are data. */
class CallContext implements CallerContext {
  readonly #call: GuestCall;
  readonly #facts: CallFacts;
  readonly query: string;
  readonly userId: string;
  readonly sessionId: string;
  readonly runId: string;
  readonly traceId: string;
  readonly maxTokens: number;
  readonly metadata: JsonObject;
  readonly config: JsonObject;
  readonly resolvedArtifacts: Record<string, Artifact>;
  readonly evaluation: Context["evaluation"];

  static {
    for (const [name, make] of Object.entries(PARTS)) {
      Object.defineProperty(CallContext.prototype, name, {
        get(this: CallContext) {
          const value = make(this.#call, this.#facts);
          Object.defineProperty(this, name, { value });
          return value;
        },
      });
    }
  }

  constructor(call: GuestCall, facts: CallFacts, config: JsonObject) {
    this.#call = call;
    this.#facts = facts;
    this.query = facts.query ?? "";
    this.userId = facts.userId ?? "";
    this.sessionId = facts.sessionId ?? "";
    this.runId = facts.runId ?? "";
    this.traceId = facts.traceId ?? "";
    this.maxTokens = facts.maxTokens ?? DEFAULT_MAX_TOKENS;
    this.metadata = facts.metadata ?? {};
    this.config = config;
    this.resolvedArtifacts = facts.artifacts ? artifactsOf(call, facts.artifacts) : {};
    this.evaluation =
      facts.evaluation &&
      evaluationContext(facts.evaluation, artifactsOf(call, facts.evaluation.targets), async (code) =>
        candidateFor(call, code),
      );
  }
}

export function contextFor(call: GuestCall, facts: CallFacts, config: JsonObject): Context {
  return new CallContext(call, facts, config) as unknown as Context;
}
