// The only route from private bytes to a plugin. A sealed call has a new process, no permissions, and no artifacts
// but those that it is handed. Nothing that it says may reach a caller but through disclose.ts.
import { errorInfo, GloveboxError } from "../../src/errors.ts";
import type { Capability } from "../../src/formats/manifest.ts";
import { type CheckedResult, compileResult } from "../../src/formats/result.ts";
import type { CallFacts, Operation } from "../../src/protocol/payloads.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import type { RowCounts } from "../../src/values/holdout.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { CallResult } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import { cut } from "../../src/values/text.ts";
import { requireTrust } from "../authority/guard.ts";
import { claimant } from "../budget/memory.ts";
import type { Amounts } from "../budget/run-budget.ts";
import type { Answer, Invoker } from "../invoke/invoke.ts";
import type { PreparedPlugin } from "../registry/plugin.ts";
import { fixedArtifacts, type ServiceEnvironment } from "../services/context.ts";
import { Uploads } from "../services/uploads.ts";
import type { NewArtifact } from "../store/index.ts";
import { PrivateAccess } from "../store/private.ts";
import type { Supervisor } from "../supervisor/index.ts";
import type { Places } from "./places.ts";

const ACCESS = PrivateAccess.claim();
const MAX_DETAIL_BYTES = 64 * 1024;

export interface SealedCall {
  plugin: Omit<PreparedPlugin, "pool">;
  capability: Capability;
  operation: Operation;
  inputs: JsonObject;
  facts: Pick<CallFacts, "artifacts" | "evaluation">;
  scope: Scope;
  timeoutMs?: number | undefined;
  signal?: AbortSignal | undefined;
  /**
   * Runs once the call has a process, before any private byte can be read. If it gives a promise, the call is not
   * sent until that is fulfilled. What it throws ends the call.
   */
  onStart?(): Promise<void> | undefined;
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

export interface SealedProcess {
  run<T>(call: Omit<SealedCall, "plugin">, use: (said: Private) => T | Promise<T>): Promise<T>;
  /** Lets calls in flight finish. */
  close(): Promise<void>;
}

/** What a call does for the run whose step it is. */
export interface SealedStep {
  /** Takes the step's share of the budget, and records that it has begun. It throws if the step may not start. */
  admit(estimate?: () => Promise<Amounts>): Promise<void>;
  /** The step has spent an attempt. */
  onAttempt(id: string): void;
  /** Call it last in the transaction that stores the step's artifacts, so that a crash keeps both or neither. */
  keep(result: CallResult, hidden?: ArtifactRecord[]): void;
}

export function requireTrustFor({ generatesTargets }: Capability, authority: PreparedPlugin["authority"]): void {
  requireTrust(authority, generatesTargets ? "make hidden answers" : "see an evaluation's targets");
}

export class SealedCalls {
  readonly environment: ServiceEnvironment;
  readonly #places: Places;
  readonly #invoker: Invoker;
  readonly #supervisor: Supervisor;

  constructor(invoker: Invoker, supervisor: Supervisor, places: Places) {
    this.#places = places;
    this.environment = invoker.environment;
    this.#invoker = invoker;
    this.#supervisor = supervisor;
  }

  /** Name → record, of any scope or visibility, to hand to a sealed call. */
  records(ids: Record<string, string>): Record<string, ArtifactRecord> {
    const records = Object.entries(ids).map(([name, id]) => {
      const found = this.environment.store.inspect.artifact(id, { includePrivate: true });
      const { userId, sessionId, runId, createdAt, ...record } = found;
      return [name, record];
    });
    return Object.fromEntries(records);
  }

  async run<T>({ plugin, ...call }: SealedCall, use: (said: Private) => T | Promise<T>): Promise<T> {
    const sealed = this.open(plugin);
    try {
      return await sealed.run(call, use);
    } finally {
      await sealed.close();
    }
  }

  /** For several calls on the same private bytes. */
  open(plugin: SealedCall["plugin"]): SealedProcess {
    const { id, runtime } = plugin.manifest;
    const { custom: config, memoryMb, priority } = plugin.settings;
    // A score must not depend on where the kernel runs.
    const program = { id, runtime, code: plugin.bundle.code, config, memoryMb, priority, timeZone: "UTC" };
    const pool = this.#supervisor.open({ ...program, tenant: this.environment.store.tenant, log() {} });
    const prepared = { ...plugin, pool };
    return { run: (call, use) => this.#run(prepared, call, use), close: () => this.#supervisor.retire(pool) };
  }

  #run<T>(
    plugin: PreparedPlugin,
    { capability, inputs, ...call }: Omit<SealedCall, "plugin">,
    use: (said: Private) => T | Promise<T>,
  ): Promise<T> {
    requireTrustFor(capability, plugin.authority);
    const { artifacts = {}, evaluation } = call.facts;
    const handed = fixedArtifacts([...Object.values(artifacts), ...Object.values(evaluation?.targets ?? {})]);
    let hasStarted = false;
    let starting: Promise<void> | undefined;
    const onStart = () => {
      starting = call.onStart?.();
      // The supervisor cannot wait, so the call is withdrawn. Its process stays, for when it is made again.
      if (starting) throw new GloveboxError("CANCELLED", "The call is not ready to start.");
      hasStarted = true;
    };
    const asked = { ...call, capability: capability.id, inputs: JSON.stringify(inputs), onStart };
    const invocation = { ...asked, plugin, artifacts: handed, privateAccess: ACCESS };
    const conclude = async (answer: Answer) => {
      const said = { ...NOTHING, ...(await read(answer, call.operation, capability)), hasStarted };
      return use({ ...said, detail: describe(said, answer) });
    };
    const invoke = () =>
      this.#invoker.invoke(invocation, async (answer) => {
        if (!starting) return conclude(answer);
        await starting;
        hasStarted = true;
        return this.#invoker.invoke({ ...invocation, onStart: undefined }, conclude);
      });
    const { user = "" } = claimant(this.environment.store.tenant, "", call.scope.fairnessKey);
    return this.#places.hold(user, call.timeoutMs ?? plugin.settings.timeoutMs, call.signal, invoke);
  }
}

const NOTHING = { metrics: {}, observations: {}, resourceUsage: {}, outputs: [], error: undefined };

async function read({ call, value, error }: Answer, operation: Operation, of: Capability): Promise<Partial<Private>> {
  if (error || (operation !== "execute" && operation !== "evaluate")) return { value, error };
  try {
    const [rowCounts, returned] = operation === "evaluate" ? (value as [RowCounts | null, unknown]) : [null, value];
    const { artifacts, ...result } = compileResult(of, call.environment.limits)(returned);
    return { ...result, rowCounts, outputs: await call.state(Uploads).drafts(artifacts) };
  } catch (thrown) {
    return { error: errorInfo(thrown) };
  }
}

function describe({ error, observations }: Private, { call }: Answer): string | undefined {
  const lines = [
    ...(error ? [`${error.pluginCode ?? error.code}: ${error.message}`] : []),
    ...(error?.stack ? [error.stack] : []),
    ...(Object.keys(observations).length > 0 ? [`observations: ${JSON.stringify(observations)}`] : []),
    ...call.logs.map(({ level, message }) => `${level}: ${message}`),
  ];
  return lines.length > 0 ? cut(lines.join("\n"), MAX_DETAIL_BYTES) : undefined;
}
