// The only route from private bytes to a plugin. A sealed call has a new process, no permissions, and no artifacts
// but those that it is handed. Nothing that it says may reach a caller but through disclose.ts.
import { type ErrorInfo, errorInfo } from "../../src/errors.ts";
import type { Capability } from "../../src/formats/manifest.ts";
import { type CheckedResult, compileResult, parseReturned } from "../../src/formats/result.ts";
import { type CallFacts, headOf, type Operation } from "../../src/protocol/payloads.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import type { RowCounts } from "../../src/values/holdout.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { CallResult } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import { cut } from "../../src/values/text.ts";
import { requireTrust, requireWalls } from "../authority/guard.ts";
import { mapStack } from "../packages/index.ts";
import type { Ready } from "../registry/plugin.ts";
import { CallContext, fixedArtifacts, type ServiceEnvironment } from "../services/context.ts";
import type { Services } from "../services/services.ts";
import { Uploads } from "../services/uploads.ts";
import type { NewArtifact } from "../store/index.ts";
import type { Supervisor } from "../supervisor/index.ts";

const MAX_DETAIL_BYTES = 64 * 1024;

export interface SealedCall {
  plugin: Omit<Ready, "pool">;
  capability: Capability;
  operation: Operation;
  inputs: JsonObject;
  facts: Pick<CallFacts, "artifacts" | "evaluation">;
  scope: Scope;
  timeoutMs?: number | undefined;
  signal?: AbortSignal | undefined;
  /** Runs once the call has a process, before any private byte can be read. What it throws ends the call. */
  onStart?(): void;
}

/** What a sealed call said. Any of it may quote the targets. */
export interface Private extends Omit<CheckedResult, "artifacts"> {
  /** What an operation with no result of the usual form returned. */
  value?: unknown;
  rowCounts?: RowCounts | null;
  /** Staged only until `use` ends. */
  outputs: NewArtifact[];
  /** Whether it got a process. If not, `error` is the kernel's own. */
  hasStarted: boolean;
  /** Its error, observations and logs, for the operator. */
  detail?: string | undefined;
}

/** What a sealed call does for the run whose step it is. */
export interface SealedStep {
  /** Takes the step's share of the budget, and records that it has begun. It throws if the step may not start. */
  admit(inputs: JsonObject): Promise<void>;
  /** The step has spent an attempt. */
  onAttempt(id: string): void;
  /** Call it last in the transaction that stores the step's artifacts, so that a crash keeps both or neither. */
  keep(result: CallResult, hidden?: ArtifactRecord[]): void;
}

const NOTHING = { metrics: {}, observations: {}, resourceUsage: {}, outputs: [], error: undefined };

export class SealedCalls {
  readonly environment: ServiceEnvironment;
  readonly #services: Services;
  readonly #supervisor: Supervisor;

  constructor(services: Services, supervisor: Supervisor) {
    this.environment = services.environment;
    this.#services = services;
    this.#supervisor = supervisor;
  }

  async run<T>(call: SealedCall, use: (said: Private) => T | Promise<T>): Promise<T> {
    const { plugin, facts, scope } = call;
    const { manifest, bundle, authority, settings } = plugin;
    requireTrust(authority, call.capability.generatesTargets ? "make hidden answers" : "see an evaluation's targets");
    requireWalls(manifest, authority, this.environment.walls());
    const { custom: config, memoryMb, priority } = settings;
    const { id, runtime } = manifest;
    const pool = this.#supervisor.open({ id, runtime, code: bundle.code, config, memoryMb, priority, log() {} });
    const handed = [...Object.values(facts.artifacts ?? {}), ...Object.values(facts.evaluation?.targets ?? {})];
    const session = new CallContext(this.#services, {
      plugin: { ...plugin, pool },
      scope,
      artifacts: fixedArtifacts(handed),
      unprivileged: "evaluation",
    });
    try {
      const said = await this.#ask(session, call);
      return await use({ ...said, detail: describe(said, session) });
    } finally {
      await Promise.all([session.end(), this.#supervisor.retire(pool)]);
    }
  }

  async #ask(session: CallContext, call: SealedCall): Promise<Private> {
    const { operation, capability, facts, scope, signal, timeoutMs = call.plugin.settings.timeoutMs } = call;
    const { limits } = this.environment;
    let hasStarted = false;
    const onStart = () => {
      call.onStart?.();
      hasStarted = true;
    };
    const failed = (error: ErrorInfo): Private => ({ ...NOTHING, error, hasStarted });
    try {
      const task = { scope, head: headOf(operation, capability.id, facts), inputs: JSON.stringify(call.inputs) };
      const outcome = await session.plugin.pool.run({ ...task, timeoutMs, signal, onStart, handler: session });
      if (typeof outcome !== "string") return failed(outcome);
      const value = parseReturned(outcome, limits);
      if (operation !== "execute" && operation !== "evaluate") return { ...NOTHING, value, hasStarted };
      const [rowCounts, returned] = operation === "evaluate" ? (value as [RowCounts | null, unknown]) : [null, value];
      const { artifacts, ...result } = compileResult(capability, limits)(returned);
      return { ...result, rowCounts, outputs: await session.state(Uploads).drafts(artifacts), hasStarted };
    } catch (error) {
      return failed(errorInfo(error));
    }
  }
}

function describe({ error, observations }: Private, { logs, plugin }: CallContext): string | undefined {
  const lines = [
    ...(error ? [`${error.pluginCode ?? error.code}: ${error.message}`] : []),
    ...(error?.stack ? [mapStack(plugin.bundle, error.stack)] : []),
    ...(Object.keys(observations).length > 0 ? [`observations: ${JSON.stringify(observations)}`] : []),
    ...logs.map(({ level, message }) => `${level}: ${message}`),
  ];
  return lines.length > 0 ? cut(lines.join("\n"), MAX_DETAIL_BYTES) : undefined;
}
