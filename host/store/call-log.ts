import { performance } from "node:perf_hooks";
import type { Limits } from "../../src/limits.ts";
import { BATCH_CALLS, CallBatch, type LoggedCall, NEWEST_ENTRIES, type PackedCalls, unpack } from "./call-batch.ts";
import type { Database } from "./database.ts";
import { everyItem, readPage } from "./paging.ts";
import type { Part } from "./part.ts";
import { inTurns, type Steps, sortInSteps } from "./turns.ts";

// A batch's `seq` is the running number of its last call, which makes the bound one range of keys.
const SCHEMA = `
  CREATE TABLE IF NOT EXISTS call_log (
    seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, since INTEGER NOT NULL,
    names TEXT NOT NULL, users TEXT NOT NULL, entries BLOB NOT NULL
  ) STRICT;
  CREATE TABLE IF NOT EXISTS last_forgetting (one INTEGER PRIMARY KEY CHECK (one = 1), time INTEGER NOT NULL) STRICT;`;

const WRITE_AFTER_MS = 250;
const DRAIN_MS = 1000;

export interface CallStats {
  pluginId: string;
  calls: number;
  failures: number;
  /** How many failed with each error code. */
  errors: Record<string, number>;
  medianMs: number;
  p99Ms: number;
  maxMs: number;
  lastCallAt: number;
}

/** Plain calls, with no inputs or results. It is written behind and outside the chain, so a crash may lose the last. */
export class CallLog implements Part {
  readonly #db: Database;
  readonly #limits: Limits;
  #waiting: CallBatch[] = [];
  #timer: NodeJS.Timeout | undefined;

  constructor(db: Database, limits: Limits) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#limits = limits;
  }

  /** Touches only memory, and never throws. `userId` is empty for the operator. */
  record(
    pluginId: string,
    capability: string,
    userId: string,
    durationMs: number,
    errorCode = "",
    now = performance.now(),
  ): void {
    let batch = this.#waiting[this.#waiting.length - 1];
    if (!batch?.hasRoom(now)) batch = this.#startBatch();
    batch.add(pluginId, capability, userId, durationMs, errorCode, now);
  }

  /** Writes what waits, unless that would mean waiting. On `false` the calls stay in memory for the next try. */
  flush(): boolean {
    try {
      if (this.#waiting.length > 0 && !this.#db.tryWrite(() => this.#insertWaiting(), true)) return false;
    } catch {
      return false;
    }
    this.#waiting = [];
    return true;
  }

  /** As `flush`, but it waits a moment for the lock. It never rejects. */
  async drain(): Promise<void> {
    if (this.flush()) return;
    const write = () => {
      this.#insertWaiting();
      this.#waiting = [];
    };
    await this.#db.write(write, { deadline: performance.now() + DRAIN_MS }).catch(() => {});
  }

  /** Newest first. */
  recent(query: { pluginId?: string; userId?: string; failed?: boolean; limit?: number } = {}): LoggedCall[] {
    const { pluginId, userId, failed, limit = 100 } = query;
    const found: LoggedCall[] = [];
    for (const call of this.#calls(pluginId)) {
      if (found.length >= limit) break;
      if (userId !== undefined && call.userId !== userId) continue;
      if (failed === undefined || failed === (call.errorCode !== "")) found.push(call);
    }
    return found;
  }

  /** For each plugin, or for one, over the calls that the log still holds. `since` leaves out a plugin's older calls. */
  stats(pluginId?: string, since?: Map<string, number>): Promise<CallStats[]> {
    return inTurns(this.#stats(pluginId, since));
  }

  *#stats(pluginId: string | undefined, since: Map<string, number> | undefined): Steps<CallStats[]> {
    let read = 0;
    const plugins = new Map<string, { durations: number[] } & Pick<CallStats, "failures" | "errors" | "lastCallAt">>();
    for (const call of this.#calls(pluginId)) {
      if (++read % BATCH_CALLS === 0) yield;
      if (call.time - call.durationMs < (since?.get(call.pluginId) ?? 0)) continue;
      const seen = plugins.get(call.pluginId) ?? { durations: [], failures: 0, errors: {}, lastCallAt: call.time };
      if (seen.durations.push(call.durationMs) === 1) plugins.set(call.pluginId, seen);
      if (!call.errorCode) continue;
      seen.failures++;
      seen.errors[call.errorCode] = (seen.errors[call.errorCode] ?? 0) + 1;
    }
    const stats: CallStats[] = [];
    for (const [id, { durations, ...rest }] of plugins) {
      const sorted = yield* sortInSteps(durations, (one, other) => one - other);
      const at = (fraction: number) => sorted[Math.ceil(fraction * sorted.length) - 1] ?? 0;
      stats.push({ pluginId: id, calls: sorted.length, medianMs: at(0.5), p99Ms: at(0.99), maxMs: at(1), ...rest });
      yield;
    }
    return stats;
  }

  /** The user's calls still count for their plugins, but under no name. */
  forget(userId: string): void {
    const sql = "SELECT seq, users FROM call_log WHERE instr(users, ?)";
    for (const { seq, users } of this.#db.all<{ seq: number; users: string }>(sql, JSON.stringify(userId))) {
      const blanked = (JSON.parse(users) as string[]).map((user) => (user === userId ? "" : user));
      this.#db.run("UPDATE call_log SET users = ? WHERE seq = ?", JSON.stringify(blanked), seq);
    }
    this.#db.run("REPLACE INTO last_forgetting VALUES (1, ?)", Date.now());
  }

  prune(before: number): void {
    this.#db.run("DELETE FROM call_log WHERE time < ?", before);
  }

  *#calls(pluginId: string | undefined): Generator<LoggedCall> {
    this.flush();
    const filters = { "instr(names, ?)": pluginId && JSON.stringify(pluginId) };
    // What waits now may be written while this is read.
    const end = (this.#db.get<{ seq: number | null }>("SELECT max(seq) AS seq FROM call_log")?.seq ?? 0) + 1;
    const batches = everyItem(({ cursor = end }) =>
      readPage(
        this.#db,
        "call_log",
        filters,
        { cursor, limit: 16, newestFirst: true },
        (row: PackedCalls & { seq: number }) => row,
      ),
    );
    // Another process may have the lock.
    const waiting = this.#waiting.map((batch) => batch.pack()).reverse();
    for (const source of [waiting, batches]) {
      for (const batch of source) {
        for (const call of unpack(batch)) if (pluginId === undefined || call.pluginId === pluginId) yield call;
      }
    }
  }

  #startBatch(): CallBatch {
    // While writes fail, memory keeps to the same bound as the log.
    if ((this.#waiting.length - 1) * BATCH_CALLS >= this.#limits.callLogEntries) this.#waiting.shift();
    const batch = new CallBatch();
    this.#waiting.push(batch);
    this.#writeSoon();
    return batch;
  }

  #writeSoon(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      if (!this.flush() && this.#db.isOpen) this.#writeSoon();
    }, WRITE_AFTER_MS).unref();
  }

  #insertWaiting(): void {
    const db = this.#db;
    const forgotAt = db.get<{ time: number }>("SELECT time FROM last_forgetting")?.time ?? 0;
    let seq = db.get<{ seq: number | null }>("SELECT max(seq) AS seq FROM call_log")?.seq ?? 0;
    for (const batch of this.#waiting) {
      const { since, names, users, entries } = batch.pack();
      seq += batch.count;
      // Someone was forgotten while this batch waited. Nothing says who, so it goes in with no users at all.
      const kept = since <= forgotAt ? "[]" : users;
      db.run("INSERT INTO call_log VALUES (?, ?, ?, ?, ?, ?)", seq, Date.now(), since, names, kept, entries);
    }
    const dropped = seq - this.#limits.callLogEntries;
    if (dropped <= 0) return;
    db.run("DELETE FROM call_log WHERE seq <= ?", dropped);
    const oldest = db.get<{ seq: number | null }>("SELECT min(seq) AS seq FROM call_log")?.seq;
    if (oldest) db.run(`UPDATE call_log SET entries = ${NEWEST_ENTRIES} WHERE seq = ?`, oldest - dropped, oldest);
  }
}
