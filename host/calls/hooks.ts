import { once } from "node:events";
import { GloveboxError, messageOf } from "../../src/errors.ts";
import type { PluginType } from "../../src/formats/manifest.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { CallResult, LogLine } from "../../src/values/result.ts";
import type { LoadedPlugin } from "../registry/plugin.ts";

export interface PluginEvent {
  pluginId: string;
  version: string;
  /** Empty if its code has not been bundled. */
  digest: string;
  /** Empty for the operator. */
  tenantId: string;
}

export function pluginEvent({ manifest, ready, spec }: LoadedPlugin, tenantId = ""): PluginEvent {
  const digest = ready?.producer.digest ?? spec.digest ?? "";
  return { pluginId: manifest.id, version: manifest.version, digest, tenantId };
}

export interface CallEvent extends PluginEvent {
  pluginType: PluginType;
  capability: string;
  inputs: JsonObject;
  userId: string;
  sessionId: string;
  runId: string;
  traceId: string;
}

/** What each event's handlers are given. */
export interface HookEvents {
  "system.startup": Record<string, never>;
  "system.shutdown": Record<string, never>;
  "plugin.registered": PluginEvent;
  "plugin.unregistered": PluginEvent;
  "plugin.executed": CallEvent & { result: CallResult };
  "plugin.failed": CallEvent & { result: CallResult; error: NonNullable<CallResult["error"]> };
  "plugin.log": LogLine & Pick<CallEvent, "digest" | "tenantId" | "traceId">;
  /** Refuses the call by throwing, or by returning `false`. */
  "call.before": CallEvent;
}

export type HookName = keyof HookEvents;
export type Hook<Name extends HookName> = (event: HookEvents[Name]) => unknown;

type Phase = "system.startup" | "system.shutdown";

interface Entry {
  handler: (event: never) => unknown;
  priority: number;
  hasHeard?: boolean;
}

/** The application's handlers. A higher priority runs first, and equal ones in the order of adding. */
export class Hooks {
  readonly #entries: Record<HookName, readonly Entry[]> = {
    "system.startup": [],
    "system.shutdown": [],
    "plugin.registered": [],
    "plugin.unregistered": [],
    "plugin.executed": [],
    "plugin.failed": [],
    "plugin.log": [],
    "call.before": [],
  };

  #startingUp: Promise<void> = Promise.resolve();

  /** Gives the function that removes it again. */
  add<Name extends HookName>(name: Name, handler: Hook<Name>, priority: number): () => void {
    if (!Object.hasOwn(this.#entries, name)) {
      const known = Object.keys(this.#entries).join(", ");
      throw new GloveboxError("INVALID_INPUT", `There is no event called "${name}". Use one of: ${known}.`);
    }
    if (typeof handler !== "function" || !Number.isFinite(priority)) {
      throw new GloveboxError("INVALID_INPUT", "A hook takes a function, and its priority is a number.");
    }
    const entry = { handler, priority };
    this.#entries[name] = [...this.#entries[name], entry].sort((a, b) => b.priority - a.priority);
    // Hooks can only be added to a kernel that has started, so a handler hears of that just after it is added.
    if (name === "system.startup") this.#startingUp = this.#startingUp.then(() => this.#inTurn(name));
    return () => {
      this.#entries[name] = this.#entries[name].filter((each) => each !== entry);
    };
  }

  has(name: HookName): boolean {
    return this.#entries[name].length > 0;
  }

  /** Starts every observer, in order. Nothing that one throws or waits for reaches a call, or the next observer. */
  emit<Name extends Exclude<HookName, "call.before" | Phase>>(name: Name, event: HookEvents[Name]): Promise<unknown> {
    return Promise.all(this.#entries[name].map(({ handler }) => observe(name, () => handler(event as never))));
  }

  /** It begins after the caller's own turn, so that a handler may call `close()` again. */
  shutDown(): Promise<void> {
    return Promise.resolve().then(() => this.#inTurn("system.shutdown"));
  }

  /** Each handler once, and each after the one before has finished. */
  async #inTurn(name: Phase): Promise<void> {
    for (const entry of this.#entries[name]) {
      if (entry.hasHeard) continue;
      entry.hasHeard = true;
      await observe(name, () => entry.handler({} as never));
    }
  }

  /** Asks the application, which may take as long as a person does. A signal ends the wait. */
  async approve(event: CallEvent, signals: (AbortSignal | undefined)[]): Promise<void> {
    const signal = AbortSignal.any(signals.filter((each) => each !== undefined));
    const answered = new AbortController();
    try {
      if (!signal.aborted)
        await Promise.race([once(signal, "abort", { signal: answered.signal }), this.#askEach(event)]);
    } finally {
      answered.abort();
    }
    if (signal.aborted) throw new GloveboxError("CANCELLED", "The call was cancelled.");
  }

  async #askEach(event: CallEvent): Promise<void> {
    for (const { handler } of this.#entries["call.before"]) {
      const refused = `The application refused this call to ${event.capability}`;
      let verdict: unknown;
      try {
        verdict = await handler(event as never);
      } catch (cause) {
        throw new GloveboxError("PERMISSION_DENIED", `${refused}: ${messageOf(cause)}`, { cause });
      }
      if (verdict === false) throw new GloveboxError("PERMISSION_DENIED", `${refused}.`);
    }
  }
}

/** Runs one of the application's observers. Its failure is the application's to see, and harms no call. */
export async function observe(name: string, observer: () => unknown): Promise<void> {
  try {
    await observer();
  } catch (error) {
    process.emitWarning(`A handler of ${name} threw: ${messageOf(error)}`, "GloveboxWarning");
  }
}
