// Marks a scope before a confidential plugin runs in it. Its first log line or nested call could already hold its data.
import { setTimeout as sleep } from "node:timers/promises";
import { GloveboxError } from "../../src/errors.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { PreparedPlugin } from "../registry/plugin.ts";
import { reviewTransfers, type ServiceEnvironment } from "../services/context.ts";
import { FOLLOW_EVERY_MS } from "../store/index.ts";
import type { Mark } from "../store/marks.ts";
import type { Supervisor } from "../supervisor/index.ts";

const MAX_REMEMBERED = 10_000;

export interface Reading {
  plugin: PreparedPlugin;
  scope: Scope;
  capability?: string;
  caller?: { marksUser?: boolean };
  signal?: AbortSignal | undefined;
}

export class Marker {
  readonly #environment: ServiceEnvironment;
  readonly #supervisor: Supervisor;
  /** By a mark's number: settles once it holds in every process. Oldest first. */
  readonly #spreading = new Map<number, Promise<unknown>>();

  constructor(environment: ServiceEnvironment, supervisor: Supervisor) {
    this.#environment = environment;
    this.#supervisor = supervisor;
  }

  /** Gives a promise only for a confidential plugin. Nothing of the plugin's may be delivered before it is fulfilled. */
  mark(reading: Reading): Promise<void> | undefined {
    const shareWith = reading.plugin.authority.confidential;
    return shareWith && this.#mark(reading, shareWith);
  }

  async #mark({ plugin, scope, capability = "", caller, signal }: Reading, shareWith: string[]): Promise<void> {
    const { store } = this.#environment;
    const { marks } = store;
    const { userId, runId } = scope;
    const { manifest, source } = plugin.authority;
    if (!scope.sessionId && !runId) {
      const problem = `${manifest.id} is confidential, so it is called only in a session or a run`;
      throw new GloveboxError("PERMISSION_DENIED", `${problem}. Give a sessionId (on the command line, --session).`);
    }
    const sessionId = caller?.marksUser && userId ? "" : scope.sessionId;
    const isSame = (mark: Mark) =>
      mark.source === source && mark.sessionId === sessionId && mark.shareWith.join() === shareWith.join();
    const find = () => marks.on(scope, "current").find(isSame);
    const added = { userId, sessionId, runId, source, shareWith, pluginId: manifest.id, capability };
    let mark = find();
    // The operator may lift it between the write and the next read.
    for (; !mark; mark = find()) await store.write(() => marks.add(added), { signal });
    await this.#spread(mark);
  }

  /**
   * Processes here lose their connections and writable mounts now. Other kernels look for marks before each call,
   * request and chunk, but take their last look to hold for a moment. A timer may fire a millisecond early.
   */
  #spread({ seq }: Mark): Promise<unknown> {
    const known = this.#spreading.get(seq);
    if (known) return known;
    reviewTransfers(this.#environment);
    const spreading = Promise.all([this.#supervisor.reviewPlans(), sleep(FOLLOW_EVERY_MS + 2)]);
    this.#spreading.set(seq, spreading);
    if (this.#spreading.size > MAX_REMEMBERED) this.#spreading.delete(this.#spreading.keys().next().value as number);
    return spreading;
  }
}
