// The only route from private bytes to a plugin.
import { type ErrorInfo, errorInfo, GloveboxError } from "../../src/errors.ts";
import type { Capability } from "../../src/formats/manifest.ts";
import { type CheckedResult, compileResult } from "../../src/formats/result.ts";
import { quote } from "../../src/formats/wording.ts";
import { limitExceeded } from "../../src/limits.ts";
import { headOf } from "../../src/protocol/payloads.ts";
import { EVALUATION_RESULT_KIND } from "../../src/values/artifact.ts";
import type { CallResult, LogLine } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Authority } from "../authority/authority.ts";
import { requireTrust, requireWalls } from "../authority/guard.ts";
import { type Bundle, deserializeBundle } from "../packages/index.ts";
import type { Ready } from "../registry/plugin.ts";
import type { Route } from "../registry/route.ts";
import { type Resolved, resolveArtifacts } from "../services/artifact-inputs.ts";
import { CallContext, fixedArtifacts } from "../services/context.ts";
import type { Services } from "../services/services.ts";
import { Uploads } from "../services/uploads.ts";
import type { Attempt, Evaluation, NewArtifact } from "../store/index.ts";
import type { Supervisor } from "../supervisor/index.ts";
import { describeForOperator } from "./detail.ts";
import { disclose } from "./disclose.ts";
import { type Generation, generate } from "./generate.ts";
import { keptAuthority } from "./kept-authority.ts";
import type { SealedStep } from "./step.ts";

/** What `evaluation_result.json` adds to a name, at most: a number or a key, and layout. */
const RESULT_LINE_BYTES = 48;

/** What a caller asks for. Nothing else of the caller's reaches the evaluator. */
export interface AttemptRequest {
  route: Route;
  evaluator: Ready;
  evaluationId: string;
  /** Set only by a run. `evaluationId` then names one of its contract's evaluations. */
  step: SealedStep | undefined;
  artifactIds: Record<string, string> | undefined;
  scope: Scope;
  timeoutMs: number;
  signal: AbortSignal | undefined;
}

interface Sealed {
  evaluation: Evaluation;
  bundle: Bundle;
  authority: Authority;
  capability: Capability;
  artifacts: Resolved;
  targets: Resolved;
}

/** What the evaluator said. None of it may reach the caller but through `disclose`. */
type Private = Pick<CheckedResult, "metrics" | "observations" | "error"> & { outputs: NewArtifact[] };

export class Evaluator {
  readonly #services: Services;
  readonly #supervisor: Supervisor;

  constructor(services: Services, supervisor: Supervisor) {
    this.#services = services;
    this.#supervisor = supervisor;
  }

  async attempt(request: AttemptRequest): Promise<CallResult> {
    const { store } = this.#services.environment;
    const sealed = await this.#seal(request);
    const { evaluation, bundle, authority, artifacts, targets } = sealed;
    // An attempt that `max_calls` is about to refuse costs the run nothing.
    if (request.step && store.evaluations.callsLeft(evaluation, request.scope) > 0) await request.step.admit({});
    if (request.signal?.aborted) throw new GloveboxError("CANCELLED", "The call was cancelled.");
    const submitted = Object.entries(artifacts).filter(([name]) => !Object.hasOwn(evaluation.artifacts, name));
    const scored = submitted.find(([, { producer }]) => producer)?.[1].producer ?? null;
    const attempt = store.evaluations.reserve(evaluation, request.scope, scored);

    const { memoryMb, priority } = request.evaluator.settings;
    const { id, runtime } = bundle.manifest;
    const program = { id, runtime, code: bundle.code, config: evaluation.config, memoryMb, priority, log() {} };
    const pool = this.#supervisor.open(program);
    const plugin: Ready = {
      ...request.evaluator,
      manifest: bundle.manifest,
      bundle,
      authority,
      producer: evaluation.plugin,
      pool,
    };
    const records = [...Object.values(artifacts), ...Object.values(targets)];
    const session = new CallContext(this.#services, {
      plugin,
      scope: request.scope,
      artifacts: fixedArtifacts(records),
      unprivileged: "evaluation",
    });
    try {
      const said = await this.#run(session, sealed, request);
      return await this.#record(attempt, sealed, said, session.logs, request);
    } finally {
      await Promise.all([session.end(), this.#supervisor.retire(pool)]);
    }
  }

  generate(generation: Generation): Promise<CallResult> {
    return generate(this.#services, this.#supervisor, generation);
  }

  /** Every check that does not need the targets. A refusal here spends nothing. */
  async #seal({ route, evaluator, evaluationId, step, artifactIds, scope }: AttemptRequest): Promise<Sealed> {
    const { store, limits, walls } = this.#services.environment;
    requireTrust(evaluator.authority, "see an evaluation's targets");
    const evaluation = store.evaluations.find({ id: evaluationId, runId: step && scope.runId });
    if (!evaluation)
      throw new GloveboxError("NOT_FOUND", `There is no evaluation ${quote(evaluationId)}. Check its id.`);

    // Code that comes and goes may claim any id, so only its digest shows that it is the evaluator.
    const { plugin, digest } = evaluator.producer;
    const isOwn =
      route.plugin.spec.origin === "loaded" ? digest === evaluation.plugin.digest : plugin === evaluation.plugin.plugin;
    if (!isOwn || route.plugin.routes.get(evaluation.evaluator) !== route) {
      const owner = `${evaluation.evaluator} of ${evaluation.plugin.plugin}`;
      throw new GloveboxError(
        "INVALID_INPUT",
        `The evaluation ${evaluation.id} is scored only by ${owner}. Call that.`,
      );
    }

    const bundle = deserializeBundle(await store.content.read(evaluation.bundle));
    const authority = keptAuthority(store, evaluation, bundle.manifest, evaluator);
    requireWalls(bundle.manifest, authority, walls());
    const capability = bundle.manifest.capabilities.find(({ id }) => id === evaluation.evaluator) as Capability;
    const { targets, artifacts: fixed } = store.evaluations.sealedInputs(evaluation);
    const artifacts = resolveArtifacts(store.artifacts, capability, artifactIds, scope, fixed);
    // The attempt would be spent, and its score lost.
    const room = store.artifacts.room(scope);
    const names = [evaluation.id, capability.id, ...capability.metrics, ...capability.diagnostics];
    const mostBytes = Buffer.byteLength(JSON.stringify(names)) + names.length * RESULT_LINE_BYTES;
    const full = room.artifacts === 0 ? "scopeArtifacts" : room.bytes < mostBytes && "scopeBytes";
    if (full) throw limitExceeded("This scope has no room for the evaluation's result", limits, full);
    return { evaluation, bundle, authority, capability, artifacts, targets };
  }

  async #run(session: CallContext, sealed: Sealed, { scope, timeoutMs, signal }: AttemptRequest): Promise<Private> {
    const { evaluation, capability, artifacts, targets } = sealed;
    const failed = (error: ErrorInfo): Private => ({ metrics: {}, observations: {}, outputs: [], error });
    const inputs = JSON.stringify({ ...evaluation.inputs, evaluation_id: evaluation.id });
    const head = headOf("execute", capability.id, { artifacts, evaluation: { id: evaluation.id, targets } });
    try {
      const task = { scope, head, inputs, timeoutMs, signal, handler: session };
      const outcome = await session.plugin.pool.run(task);
      if (typeof outcome !== "string") return failed(outcome);
      const result = compileResult(capability, this.#services.environment.limits)(outcome);
      return { ...result, outputs: await session.state(Uploads).drafts(result.artifacts) };
    } catch (error) {
      return failed(errorInfo(error));
    }
  }

  async #record(
    attempt: Attempt,
    sealed: Sealed,
    said: Private,
    logs: LogLine[],
    { scope, step }: AttemptRequest,
  ): Promise<CallResult> {
    const { store } = this.#services.environment;
    const { evaluation, capability, artifacts, targets, bundle } = sealed;
    const { metrics, diagnostics, error } = disclose(capability, said, evaluation.significantDigits);
    const unscopedParents = [...Object.values(artifacts), ...Object.values(targets)].map(({ id }) => id);
    const failure = error && { code: error.pluginCode ?? null };
    const body = { evaluation_id: evaluation.id, evaluator: capability.id, metrics, diagnostics };
    const content = error ? undefined : await store.content.stage(`${JSON.stringify(body, null, 2)}\n`);
    try {
      return store.transaction(() => {
        const hidden = said.outputs.map(
          (draft) => ({ ...draft, visibility: "evaluator_private", unscopedParents }) as const,
        );
        store.artifacts.add(hidden, scope);
        const fields = {
          name: "evaluation_result.json",
          type: "analysis_result",
          kind: EVALUATION_RESULT_KIND,
        } as const;
        const results = content ? [{ ...fields, content, producer: evaluation.plugin, unscopedParents }] : [];
        const records = store.artifacts.add(results, scope);
        const detail = describeForOperator(said, logs, bundle);
        store.evaluations.finish(attempt, { metrics, diagnostics, failure, artifactId: records[0]?.id, detail });
        const disclosed = { metrics, observations: diagnostics, artifacts: records, ...(error && { error }) };
        const result = { success: !error, ...disclosed, resourceUsage: {}, logs: [], durationMs: 0 };
        step?.keep(result);
        return result;
      });
    } finally {
      await content?.discard();
    }
  }
}
