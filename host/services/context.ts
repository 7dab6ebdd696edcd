import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import type { LlmOptions } from "../../src/formats/llm.ts";
import type { Limits } from "../../src/limits.ts";
import { BUNDLE_FILE } from "../../src/protocol/bundle.ts";
import type { LogLevel } from "../../src/protocol/shims.ts";
import { type ArtifactRecord, EVALUATION_RESULT_KIND } from "../../src/values/artifact.ts";
import type { Json } from "../../src/values/json.ts";
import type { CallResult, LogLine } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import { cut } from "../../src/values/text.ts";
import { Audit } from "../authority/audit.ts";
import { requireUnmarked, type Unprivileged } from "../authority/guard.ts";
import { WITHOUT_EFFECT } from "../authority/permissions.ts";
import type { MemoryBudget } from "../budget/memory.ts";
import type { Budget } from "../budget/run-budget.ts";
import type { Walls } from "../jail/index.ts";
import { mapStack } from "../packages/index.ts";
import type { PreparedPlugin } from "../registry/plugin.ts";
import { artifactNotFound, type Room } from "../store/artifacts.ts";
import type { Store } from "../store/index.ts";
import type { PrivateAccess } from "../store/private.ts";
import type { CallHandler, Served, WarmParents } from "../supervisor/index.ts";

/** Who is asking. All of it is the kernel's word, and none the plugin's. */
export interface ApiContext {
  /** An id that does not apply is empty: in the operator's own scope all are, and in a run the first two. */
  userId: string;
  sessionId: string;
  runId: string;
  /** Empty for the operator. Two tenants may have users with the same id. */
  tenantId: string;
  traceId: string;
  /** The id that the manifest claims. Loaded code may claim any, so tell such plugins apart by `digest`. */
  pluginId: string;
  digest: string;
  /** Aborts when the call ends. */
  signal: AbortSignal;
}

/** `args` is whatever JSON the plugin sent, so check it. */
export type ApiFunction = (args: Json | undefined, context: ApiContext) => unknown;

/** What services are made from. */
export interface ServiceEnvironment {
  store: Store;
  limits: Limits;
  memory: MemoryBudget;
  parents: WarmParents;
  walls(): Walls;
  /** The Python that the operator chose for this kernel, and the one in config.yaml. See `pythonOf`. */
  python: { chosen: string | undefined; configured: string | undefined };
  llm: LlmOptions | undefined;
  /** The operator's outgoing proxy. */
  proxy: string | undefined;
  /** Plugins' open requests and WebSockets. */
  transfers: Set<{ review(): void }>;
  api: ReadonlyMap<string, ApiFunction>;
}

/** Closes at once each open request that is no longer allowed. Call it after taking authority away. */
export function reviewTransfers({ transfers }: ServiceEnvironment): void {
  for (const transfer of transfers) transfer.review();
}

/** The operator's choice of Python for a plugin, the narrowest first. */
export function pythonOf(
  { python }: ServiceEnvironment,
  plugin?: Pick<PreparedPlugin, "settings" | "authority">,
): string | undefined {
  return plugin?.settings.python ?? python.chosen ?? plugin?.authority.python ?? python.configured;
}

export interface Span {
  child(name: string): Span;
  end(errorCode?: string): void;
}

/** What the caller adds to a call. An evaluation gets none of it. */
export interface Caller {
  /** The call's span, where the application traces. */
  trace?: Span | undefined;
  traceId?: string | undefined;
  maxTokens?: number;
  marksUser?: boolean;
  /** The functions behind `ctx.memory`, `ctx.cache` and `ctx.router`. */
  handles?: Record<string, ReadonlyMap<string, (...args: unknown[]) => unknown>>;
  onLog?(line: LogLine): void;
  onProgress?(fraction: number, message: string): void;
  /** Answers `ctx.call`. */
  callNested?(call: CallContext, request: NestedRequest): Promise<CallResult>;
}

export interface NestedRequest {
  capability: string;
  inputs?: unknown;
  artifacts?: Record<string, string>;
}

/** The artifacts that exist for one call. */
export interface ArtifactView {
  /** Throws `NOT_FOUND` for any other, whether or not it is stored. */
  get(id: string): ArtifactRecord;
  /** The records as JSON arrays, a page at a time. */
  pages(): Iterable<string>;
}

function scopeArtifacts({ artifacts, runs }: Store, scope: Scope): ArtifactView {
  // A run that scores every row relies on no plugin answering a score with another attempt.
  const hidesScores = () => !!scope.runId && !!runs.find(scope.runId)?.hidesScores;
  return {
    pages: () => artifacts.pages(scope, hidesScores),
    get(id) {
      const record = artifacts.get(id, scope);
      if (record.kind === EVALUATION_RESULT_KIND && hidesScores()) throw artifactNotFound();
      return record;
    },
  };
}

export function fixedArtifacts(records: readonly ArtifactRecord[]): ArtifactView {
  return {
    pages: () => records.map((record) => JSON.stringify([record])),
    get(id) {
      const record = records.find((each) => each.id === id);
      if (!record) throw artifactNotFound();
      return record;
    },
  };
}

/** In an executor's calls about a job, the job's folder is the workspace. */
export interface JobPlace {
  home: string;
  /** The job may be running elsewhere, and writing to the workspace. */
  isLaunched: boolean;
}

/** All that sets one call apart from another. None of it changes while the call runs. */
export interface CallSetup {
  plugin: PreparedPlugin;
  scope: Scope;
  caller?: Caller;
  /** Default: the scope's research artifacts. */
  artifacts?: ArtifactView;
  /** Lets it read the private ones among its `artifacts`, and takes away every permission. */
  privateAccess?: PrivateAccess;
  /** Code that a reasoner or a model wrote has no permissions either. */
  unprivileged?: "candidate" | "script";
  budget?: Budget;
  /** A candidate's share of its run's artifact quota. */
  outputShare?: Room;
  job?: JobPlace;
  /** Its code has the operator's whole account, so whatever it is told can leave the scope. */
  isUnwalled?: boolean;
}

interface RequestServer {
  environment: ServiceEnvironment;
  serve(call: CallContext, name: string, args: string, bytes: Uint8Array | null): Promise<Served>;
}

/** Makes a service's state for one call. `end` frees it. */
type CallState<State> = new (call: CallContext) => State & Ending;
type Ending = object & {
  /** Why the call cannot count as a success if it ends now. */
  unfinished?(): GloveboxError | undefined;
  end?(): void | Promise<void>;
  /** Runs once every state of the call has ended. */
  afterEnd?(): void | Promise<void>;
};

const STACK_FRAMES = /(?:\n +at .*)+/g;

/** The kernel's side of one call: whose it is, what it may reach, and what must be freed when it ends. */
export class CallContext implements CallHandler {
  readonly environment: ServiceEnvironment;
  readonly plugin: PreparedPlugin;
  readonly scope: Scope;
  readonly caller: Caller;
  readonly privateAccess: PrivateAccess | undefined;
  readonly unprivileged: Unprivileged | undefined;
  readonly budget: Budget | undefined;
  readonly outputShare: Room | undefined;
  readonly job: JobPlace | undefined;
  readonly #server: RequestServer;
  readonly #isUnwalled: boolean | undefined;
  readonly logs: LogLine[] = [];
  /** What the kernel has counted for itself, such as a model's tokens. */
  usage: Record<string, number> | undefined;
  /** What the calls that it made have used. */
  calleeUsage: Record<string, number> | undefined;
  // All made on first use: most calls need none of them.
  #id: string | undefined;
  #artifacts: ArtifactView | undefined;
  #controller: AbortController | undefined;
  #states: Map<unknown, Ending> | undefined;
  #warned = false;
  #hasHadEffect = false;
  /** What earlier tries of this call have told its caller: how often each line, and the most progress. */
  #told: { lines: Map<string, number>; fraction: number } | undefined;
  #fraction = -1;
  #waits = 0;
  /** Less the present time, while there are `#waits`. */
  #waitedMs = 0;
  #ended = false;

  constructor(server: RequestServer, setup: CallSetup) {
    const { plugin, scope, caller = {}, artifacts } = setup;
    this.#server = server;
    this.environment = server.environment;
    this.plugin = plugin;
    this.scope = scope;
    this.caller = caller;
    this.#artifacts = artifacts;
    this.privateAccess = setup.privateAccess;
    this.unprivileged = setup.privateAccess ? "evaluation" : setup.unprivileged;
    this.budget = setup.budget;
    this.outputShare = setup.outputShare;
    this.job = setup.job;
    this.#isUnwalled = setup.isUnwalled;
  }

  get artifacts(): ArtifactView {
    this.#artifacts ??= scopeArtifacts(this.environment.store, this.scope);
    return this.#artifacts;
  }

  /** Aborts when the call ends. Every service stops its work on it. */
  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      setMaxListeners(0, this.#controller.signal);
      if (this.#ended) this.#controller.abort(ended());
    }
    return this.#controller.signal;
  }

  /** Where this call's uses and refusals of permissions are counted for the event log. */
  get audit(): Audit {
    return this.state(Audit);
  }

  /** This call's one instance of that class. */
  state<State>(Class: CallState<State>): State {
    if (this.#ended) throw ended();
    this.#states ??= new Map();
    if (!this.#states.has(Class)) this.#states.set(Class, new Class(this));
    return this.#states.get(Class) as State;
  }

  charge(name: string, amount: number): void {
    this.usage = { ...this.usage, [name]: (this.usage?.[name] ?? 0) + amount };
    this.budget?.charge(name, amount);
  }

  /** Adds to its tenant's usage. */
  bill(what: "fetchBytes" | "llmTokens", amount: number): void {
    this.environment.store.tenantUsage?.add(this.plugin.manifest.id, what, amount);
  }

  /** Tells the operator what the plugin must not learn. Once a call, so that a plugin cannot flood the terminal. */
  warn(what: string, cause: unknown): void {
    if (this.#warned) return;
    this.#warned = true;
    // The cause may quote what the plugin sent, so it is escaped.
    const why = JSON.stringify(cut(messageOf(cause), this.environment.limits.errorBytes));
    const warning = new Error(`${what} in a call to ${this.plugin.manifest.id}: ${why}`, { cause });
    process.emitWarning(Object.assign(warning, { name: "GloveboxWarning" }));
  }

  request(name: string, args: string, bytes: Uint8Array | null): Promise<Served> {
    this.#hasHadEffect ||= !WITHOUT_EFFECT.has(name);
    const serving = this.#server.serve(this, name, args, bytes);
    if (!this.#isUnwalled) return serving;
    return serving.finally(() => requireUnmarked(this.plugin.authority, this.scope, "be answered with no jail"));
  }

  /** Its jail has used the network, which is no request on the pipe. */
  noteEffect(): void {
    this.#hasHadEffect = true;
  }

  /** Whether it has made a request that could change anything. */
  get hasHadEffect(): boolean {
    return this.#hasHadEffect;
  }

  /** How long it has waited for room for its programs and databases. */
  get waitedMs(): number {
    return this.#waitedMs + (this.#waits > 0 ? performance.now() : 0);
  }

  async waitForRoom<T>(room: Promise<T>): Promise<T> {
    if (this.#waits++ === 0) this.#waitedMs -= performance.now();
    try {
      return await room;
    } finally {
      if (--this.#waits === 0) this.#waitedMs += performance.now();
    }
  }

  /** Takes over from an earlier try of the same call, so that the caller is told nothing twice. */
  follow(earlier: CallContext): void {
    const lines = earlier.#told?.lines ?? new Map<string, number>();
    for (const line of earlier.logs) lines.set(likenessOf(line), (lines.get(likenessOf(line)) ?? 0) + 1);
    this.#told = { lines, fraction: earlier.#fraction };
    this.#fraction = earlier.#fraction;
    this.#id = earlier.#id;
  }

  log(level: LogLevel, text: string): void {
    this.#id ??= randomUUID();
    const message = text.includes(BUNDLE_FILE) ? text.replace(STACK_FRAMES, (frames) => this.#mapFrames(frames)) : text;
    const line: LogLine = { plugin: this.plugin.manifest.id, call: this.#id, level, message };
    this.logs.push(line);
    const repeats = this.#told?.lines.get(likenessOf(line));
    if (repeats) this.#told?.lines.set(likenessOf(line), repeats - 1);
    else this.caller.onLog?.(line);
  }

  progress(fraction: number, text: string): void {
    if (this.#told && fraction <= this.#told.fraction) return;
    this.#fraction = Math.max(this.#fraction, fraction);
    this.caller.onProgress?.(fraction, text);
  }

  /** The error for work that the call has begun, and that its end will undo. */
  unfinished(): GloveboxError | undefined {
    for (const state of this.#states?.values() ?? []) {
      const error = state.unfinished?.();
      if (error) return error;
    }
    return undefined;
  }

  /** Frees all that the call held. It gives a promise only if there was anything, and never rejects. */
  end(): Promise<unknown> | undefined {
    this.#ended = true;
    this.#controller?.abort(ended());
    if (!this.#states) return undefined;
    const states = [...this.#states.values()];
    const all = (step: "end" | "afterEnd") => Promise.allSettled(states.map(async (state) => state[step]?.()));
    return all("end").then(() => all("afterEnd"));
  }

  #mapFrames(frames: string): string {
    const mapped = mapStack(this.plugin.bundle, frames);
    return mapped && `\n${mapped}`;
  }
}

/** Two tries of a call log the same lines, but for times and other numbers. */
function likenessOf({ level, message }: LogLine): string {
  return `${level} ${message.replace(/\d+/g, "0")}`;
}

function ended(): GloveboxError {
  return new GloveboxError("CANCELLED", "This call has ended.");
}
