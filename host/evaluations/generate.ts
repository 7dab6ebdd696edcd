// A `generates_targets` call. It is sealed as an evaluation is, and only its `research` artifacts leave.
import { type ErrorInfo, errorInfo } from "../../src/errors.ts";
import { type CallFacts, headOf } from "../../src/protocol/payloads.ts";
import type { JsonObject } from "../../src/values/json.ts";
import { type CallResult, failedResult } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import { requireTrust } from "../authority/guard.ts";
import type { Ready } from "../registry/plugin.ts";
import type { Route } from "../registry/route.ts";
import { CallContext, fixedArtifacts } from "../services/context.ts";
import type { Services } from "../services/services.ts";
import { Uploads } from "../services/uploads.ts";
import type { NewArtifact } from "../store/index.ts";
import type { Supervisor } from "../supervisor/index.ts";
import { describeForOperator } from "./detail.ts";
import type { SealedStep } from "./step.ts";

export interface Generation {
  route: Route;
  plugin: Ready;
  scope: Scope;
  /** As JSON text. They are private. */
  inputs: string;
  facts: CallFacts;
  timeoutMs: number;
  signal: AbortSignal | undefined;
  step: SealedStep;
}

interface Said {
  drafts: NewArtifact[];
  observations: JsonObject;
  error: ErrorInfo | undefined;
}

export async function generate(services: Services, supervisor: Supervisor, call: Generation): Promise<CallResult> {
  const { plugin, scope, facts, step } = call;
  const { store } = services.environment;
  requireTrust(plugin.authority, "make hidden answers");
  const { id, runtime } = plugin.manifest;
  const { custom: config, memoryMb, priority } = plugin.settings;
  const pool = supervisor.open({ id, runtime, code: plugin.bundle.code, config, memoryMb, priority, log() {} });
  const given = Object.values(facts.artifacts ?? {});
  const session = new CallContext(services, {
    plugin: { ...plugin, pool },
    scope,
    artifacts: fixedArtifacts(given),
    unprivileged: "evaluation",
  });
  try {
    const said = await run(session, call);
    const detail = describeForOperator(said, session.logs, plugin.bundle);
    const log = detail === undefined ? undefined : await store.content.stage(`${detail}\n`);
    try {
      return store.transaction(() => {
        const parents = given.map(({ id }) => id);
        const stored = store.artifacts.add(
          said.drafts.map((draft) => ({ ...draft, parents })),
          scope,
        );
        const fields = { name: "generator.log", type: "log", visibility: "evaluator_private" } as const;
        if (log) store.artifacts.add([{ ...fields, content: log, producer: plugin.producer }], scope);
        const why = `The operator can read why in generator.log: glovebox artifacts list --run ${scope.runId} --private`;
        const artifacts = stored.filter(({ visibility }) => visibility === "research");
        const { error, ...empty } = failedResult({ code: "PLUGIN_FAILED", message: `The generator failed. ${why}` });
        const result = said.error ? { ...empty, error } : { ...empty, success: true, artifacts };
        const hidden = stored.filter(({ visibility }) => visibility !== "research");
        step.keep(result, hidden);
        return result;
      });
    } finally {
      await log?.discard();
    }
  } finally {
    await Promise.all([session.end(), supervisor.retire(pool)]);
  }
}

async function run(
  session: CallContext,
  { route, inputs, facts, scope, timeoutMs, signal }: Generation,
): Promise<Said> {
  const failed = (error: ErrorInfo): Said => ({ drafts: [], observations: {}, error });
  const head = headOf("execute", route.capability.id, { artifacts: facts.artifacts });
  try {
    const outcome = await session.plugin.pool.run({ scope, head, inputs, timeoutMs, signal, handler: session });
    if (typeof outcome !== "string") return failed(outcome);
    const { error, observations, artifacts } = route.checkResult(outcome);
    if (error) return failed(error);
    const drafts = await session.state(Uploads).drafts(artifacts);
    const hidden = new Set(drafts.filter((each) => each.visibility !== "research").map((each) => each.content.sha256));
    const copy = drafts.find(({ visibility, content }) => visibility === "research" && hidden.has(content.sha256));
    if (!copy) return { drafts, observations, error };
    return failed({ code: "INVALID_RESULT", message: `${copy.name} holds the same bytes as a private artifact.` });
  } catch (error) {
    return failed(errorInfo(error));
  }
}
