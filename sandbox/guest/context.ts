import type { CallFacts } from "../../src/protocol/payloads.ts";
import type { Artifact, Context } from "../../src/sdk/context.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import type { JsonObject } from "../../src/values/json.ts";
import { artifactOf, artifactsOf, readAsset } from "./artifacts.ts";
import type { GuestCall } from "./call.ts";

const DEFAULT_MAX_TOKENS = 2048;

/** A plugin's `ctx`. Functions are getters, so that they can be destructured and cost nothing until then. */
export class CallContext implements Context {
  readonly #call: GuestCall;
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

  constructor(call: GuestCall, facts: CallFacts, config: JsonObject) {
    this.#call = call;
    this.query = facts.query ?? "";
    this.userId = facts.userId ?? "";
    this.sessionId = facts.sessionId ?? "";
    this.runId = facts.runId ?? "";
    this.traceId = facts.traceId ?? "";
    this.maxTokens = facts.maxTokens ?? DEFAULT_MAX_TOKENS;
    this.metadata = facts.metadata ?? {};
    this.config = config;
    this.resolvedArtifacts = facts.artifacts ? artifactsOf(call, facts.artifacts) : {};
    this.evaluation = facts.evaluation && {
      id: facts.evaluation.id,
      targets: artifactsOf(call, facts.evaluation.targets),
    };
  }

  get signal(): AbortSignal {
    return this.#call.signal;
  }

  get progress(): Context["progress"] {
    return (fraction, message) => this.#call.progress(fraction, message);
  }

  get readArtifact(): Context["readArtifact"] {
    return async (id) => artifactOf(this.#call, await this.#call.ask<ArtifactRecord>("artifact.get", { id }));
  }

  get artifactGraph(): Context["artifactGraph"] {
    return () => this.#call.ask<ArtifactRecord[]>("artifact.list", {});
  }

  get asset(): Context["asset"] {
    return (name) => readAsset(this.#call, name);
  }
}
