import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import { BUNDLE_FILE } from "../../src/protocol/bundle.ts";
import type { LogLevel } from "../../src/protocol/shims.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import type { LogLine } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import { cut } from "../../src/values/text.ts";
import type { Grant } from "../authority/grants.ts";
import { requireGrant, type Use } from "../authority/guard.ts";
import { mapStack } from "../packages/index.ts";
import type { Ready } from "../registry/plugin.ts";
import type { CallHandler, Served } from "../supervisor/index.ts";
import { Audit } from "./audit.ts";
import type { Services } from "./services.ts";

/** What the caller adds to a call. An evaluation gets none of it. */
export interface Caller {
  maxTokens?: number;
  /** The functions behind `ctx.memory`, `ctx.cache` and `ctx.router`. */
  handles?: Record<string, ReadonlyMap<string, (...args: unknown[]) => unknown>>;
  onLog?(line: LogLine): void;
  onProgress?(fraction: number, message: string): void;
}

/** Makes a service's state for one call. `end` frees it. */
export type SessionState<State> = new (session: Session) => State & { end(): void | Promise<void> };

const STACK_FRAMES = /(?:\n +at .*)+/g;

/** The kernel's side of one call: whose it is, what it may reach, and what must be freed when it ends. */
export class Session implements CallHandler {
  readonly services: Services;
  readonly plugin: Ready;
  readonly scope: Scope;
  readonly caller: Caller;
  /** In an evaluation: the only artifacts that exist for it. It then has no permission either. */
  readonly sealed: readonly ArtifactRecord[] | undefined;
  readonly logs: LogLine[] = [];
  /** What the kernel has counted for itself, such as a model's tokens. */
  usage: Record<string, number> | undefined;
  // All made on first use: most calls need none of them.
  #id: string | undefined;
  #controller: AbortController | undefined;
  #states: Map<unknown, { end(): void | Promise<void> }> | undefined;
  #warned = false;
  #ended = false;

  constructor(services: Services, plugin: Ready, scope: Scope, caller: Caller, sealed?: readonly ArtifactRecord[]) {
    this.services = services;
    this.plugin = plugin;
    this.scope = scope;
    this.caller = caller;
    this.sealed = sealed;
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

  /** The guard. Call it for every request, before touching anything: it reads the grants as they are now. */
  authorise(use: Use): Grant[] {
    const grants = this.check(use);
    this.state(Audit).record("used", use);
    return grants;
  }

  /** The guard, for a step before or within a use that is counted elsewhere. It logs only a refusal. */
  check(use: Use): Grant[] {
    const audit = this.state(Audit);
    try {
      if (this.sealed) throw new GloveboxError("PERMISSION_DENIED", "An evaluation has no permissions.");
      return requireGrant(this.plugin.authority, this.scope, use);
    } catch (error) {
      audit.record("refused", use);
      throw error;
    }
  }

  /** This call's one instance of that class. */
  state<State>(Class: SessionState<State>): State {
    if (this.#ended) throw ended();
    this.#states ??= new Map();
    if (!this.#states.has(Class)) this.#states.set(Class, new Class(this));
    return this.#states.get(Class) as State;
  }

  charge(name: string, amount: number): void {
    this.usage = { ...this.usage, [name]: (this.usage?.[name] ?? 0) + amount };
  }

  /** Tells the operator what the plugin must not learn. Once a call, so that a plugin cannot flood the terminal. */
  warn(what: string, cause: unknown): void {
    if (this.#warned) return;
    this.#warned = true;
    // The cause may quote what the plugin sent, so it is escaped.
    const why = JSON.stringify(cut(messageOf(cause), this.services.environment.limits.errorBytes));
    const warning = new Error(`${what} in a call to ${this.plugin.manifest.id}: ${why}`, { cause });
    process.emitWarning(Object.assign(warning, { name: "GloveboxWarning" }));
  }

  request(name: string, args: string, bytes: Uint8Array | null): Promise<Served> {
    return this.services.serve(this, name, args, bytes);
  }

  log(level: LogLevel, text: string): void {
    this.#id ??= randomUUID();
    const message = text.includes(BUNDLE_FILE) ? text.replace(STACK_FRAMES, (frames) => this.#mapFrames(frames)) : text;
    const line: LogLine = { plugin: this.plugin.manifest.id, call: this.#id, level, message };
    this.logs.push(line);
    this.caller.onLog?.(line);
  }

  progress(fraction: number, text: string): void {
    this.caller.onProgress?.(fraction, text);
  }

  /** Frees all that the call held. It gives a promise only if there was anything, and never rejects. */
  end(): Promise<unknown> | undefined {
    this.#ended = true;
    this.#controller?.abort(ended());
    return this.#states && Promise.allSettled([...this.#states.values()].map(async (state) => state.end()));
  }

  #mapFrames(frames: string): string {
    const mapped = mapStack(this.plugin.bundle, frames);
    return mapped && `\n${mapped}`;
  }
}

function ended(): GloveboxError {
  return new GloveboxError("CANCELLED", "This call has ended.");
}
