import type { Limits } from "../../src/limits.ts";
import type { Producer } from "../../src/values/artifact.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { Scope } from "../../src/values/scope.ts";
import { cut } from "../../src/values/text.ts";
import type { Store } from "../store/index.ts";
import type { Unprivileged } from "./guard.ts";

const WRITE_AFTER_MS = 1_000;
const MAX_TARGETS = 100;
const MAX_TARGET_BYTES = 512;

interface Audited {
  environment: { store: Store; limits: Limits };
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
    // An evaluation's are not counted for its user, so they are written once.
    if (this.#call.unprivileged !== "evaluation") this.#timer ??= setTimeout(() => this.end(), WRITE_AFTER_MS).unref();
  }

  end(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#waiting.size === 0) return;
    const { environment, plugin, scope, unprivileged } = this.#call;
    const { plugin: pluginId, digest } = plugin.producer;
    const { userId, runId } = scope;
    const event = (outcome: string, data: JsonObject) => {
      return { type: `permission.${outcome}`, userId, runId, pluginId, data: { ...data, digest } };
    };
    const tallies = [...this.#waiting.values()];
    this.#waiting.clear();
    const { usage, lateEvents } = environment.store;
    const mark = unprivileged === "evaluation" && { evaluation: true };
    const full = mark ? [] : [...new Set(tallies.map(({ outcome }) => outcome))].filter((each) => this.#isFull(each));
    const events = tallies.flatMap(({ outcome, ...data }) =>
      full.includes(outcome) ? [] : [event(outcome, { ...data, ...mark })],
    );
    for (const outcome of full) {
      const notice = event(`${outcome}.unlogged`, {});
      if (usage.ofItem(scope, notice.type, pluginId) === 0) events.push(notice);
    }
    if (events.length > 0) lateEvents.append(events);
  }

  /** Uses are logged even for a user who is out of space, or a plugin could fill that space to hide what it does. */
  #isFull(outcome: Tally["outcome"]): boolean {
    const { environment, plugin, scope } = this.#call;
    const { store, limits } = environment;
    const logged = store.usage.ofItem(scope, `permission.${outcome}`, plugin.producer.plugin);
    if (outcome === "used") return logged >= limits.userBytes;
    return logged >= limits.refusalLogBytes || store.usage.room(scope) <= 0;
  }

  #loggable(target: string | undefined): string | null {
    // An evaluator could spell the answers out in what it asks for.
    if (target === undefined || this.#call.unprivileged === "evaluation") return null;
    const short = cut(target, MAX_TARGET_BYTES);
    if (this.#targets.size < MAX_TARGETS) this.#targets.add(short);
    return this.#targets.has(short) ? short : "(others)";
  }
}
