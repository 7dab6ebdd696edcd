import type { Producer } from "../../src/values/artifact.ts";
import type { Scope } from "../../src/values/scope.ts";
import { cut } from "../../src/values/text.ts";
import type { Store } from "../store/index.ts";
import type { Unprivileged } from "./guard.ts";

const WRITE_AFTER_MS = 1_000;
const MAX_TARGETS = 100;
const MAX_TARGET_BYTES = 512;

interface Audited {
  environment: { store: Store };
  plugin: { producer: Producer };
  scope: Scope;
  unprivileged: Unprivileged | undefined;
}

interface Tally {
  outcome: "used" | "refused";
  permission: string;
  target: string | null;
  count: number;
}

/** Puts each use and refusal of a permission in the event log. Repeats are counted, so a plugin cannot flood it. */
export class Audit {
  readonly #call: Audited;
  readonly #waiting = new Map<string, Tally>();
  readonly #targets = new Set<string>();
  #timer: NodeJS.Timeout | undefined;

  constructor(call: Audited) {
    this.#call = call;
  }

  record(outcome: Tally["outcome"], permission: string, name: string | undefined): void {
    const target = this.#loggable(name);
    const key = `${outcome} ${permission} ${target}`;
    const tally = this.#waiting.get(key) ?? { outcome, permission, target, count: 0 };
    tally.count++;
    this.#waiting.set(key, tally);
    this.#timer ??= setTimeout(() => this.end(), WRITE_AFTER_MS).unref();
  }

  end(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#waiting.size === 0) return;
    const { environment, plugin, scope } = this.#call;
    const { plugin: pluginId, digest } = plugin.producer;
    const { userId, runId } = scope;
    const events = [...this.#waiting.values()].map(({ outcome, ...data }) => {
      return { type: `permission.${outcome}`, userId, runId, pluginId, data: { ...data, digest } };
    });
    this.#waiting.clear();
    environment.store.lateEvents.append(events);
  }

  #loggable(target: string | undefined): string | null {
    // An evaluator could spell the answers out in what it asks for.
    if (target === undefined || this.#call.unprivileged === "evaluation") return null;
    const short = cut(target, MAX_TARGET_BYTES);
    if (this.#targets.size < MAX_TARGETS) this.#targets.add(short);
    return this.#targets.has(short) ? short : "(others)";
  }
}
