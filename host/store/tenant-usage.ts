// What a tenant has used, and whether it may go on. Calls count in memory, and the counts are written behind.

import { GloveboxError } from "../../src/errors.ts";
import { counted } from "../../src/figures.ts";
import type { Database } from "./database.ts";
import type { Quota, Tenancy } from "./tenancy.ts";

/** `metered` is for bills. `spent` has the current minute, day and month, for quotas. */
const SCHEMA = `
  CREATE TABLE IF NOT EXISTS metered (
    time INTEGER NOT NULL, plugin_id TEXT NOT NULL, calls INTEGER NOT NULL, cpu_ms INTEGER NOT NULL,
    fetch_bytes INTEGER NOT NULL, llm_tokens INTEGER NOT NULL, PRIMARY KEY (time, plugin_id)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS spent (
    period TEXT PRIMARY KEY, start INTEGER NOT NULL, calls INTEGER NOT NULL, cpu_ms INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;`;

const ADD = `ON CONFLICT DO UPDATE SET calls = calls + excluded.calls, cpu_ms = cpu_ms + excluded.cpu_ms,
  fetch_bytes = fetch_bytes + excluded.fetch_bytes, llm_tokens = llm_tokens + excluded.llm_tokens`;

const WRITE_AFTER_MS = 400;
const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
/** Older rows are merged, so that the table stays small. Coarsest first. */
const MERGES = [
  { age: 100 * DAY, size: DAY, span: "day" },
  { age: DAY, size: HOUR, span: "hour" },
  { age: 10 * MINUTE, size: MINUTE, span: "minute" },
];
/** A process takes this part of the calls that are left at a time, so it seldom asks and others are not left short. */
const SHARE = 1 / 16;

type Period = NonNullable<Quota["per"]>;

export interface Counts {
  calls: number;
  cpuMs: number;
  fetchBytes: number;
  llmTokens: number;
}

export const noCounts = (): Counts => ({ calls: 0, cpuMs: 0, fetchBytes: 0, llmTokens: 0 });

/** In UTC. */
export function boundsOf(period: Period, time: number): [start: number, end: number] {
  const date = new Date(time);
  const month = (offset: number) => Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + offset);
  if (period === "month") return [month(0), month(1)];
  const size = period === "day" ? DAY : MINUTE;
  return [time - (time % size), time - (time % size) + size];
}

/** Calls that are already counted in `spent`, and that this process may begin without asking again. */
interface Allotment {
  quota: Quota;
  start: number;
  end: number;
  taken: number;
  left: number;
}

export class TenantUsage {
  readonly #db: Database;
  readonly #tenant: Tenancy;
  readonly #requireStorage: () => void;
  #waiting = new Map<string, Counts>();
  /** When the oldest of those was counted. */
  #since = 0;
  #allotment: Allotment | undefined;
  #timer: NodeJS.Timeout | undefined;
  #mergedAt = Date.now() - MINUTE;

  constructor(db: Database, tenant: Tenancy, requireStorage: () => void) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#tenant = tenant;
    this.#requireStorage = requireStorage;
  }

  add(pluginId: string, what: keyof Counts, amount: number): void {
    if (this.#waiting.size === 0) this.#since = Date.now();
    const counts = this.#waiting.get(pluginId) ?? noCounts();
    counts[what] += amount;
    this.#waiting.set(pluginId, counts);
    this.#writeSoon();
  }

  /** Counts a call, or throws `BUDGET_EXCEEDED`. It gives a promise only while another process is writing. */
  admit(pluginId: string, signal?: AbortSignal): Promise<void> | undefined {
    const { quota } = this.#tenant.settings("recent");
    if (Object.keys(quota).length > 0) {
      const held = this.#allotment;
      if (held?.quota !== quota || held.left === 0 || Date.now() >= held.end) {
        // Asked first, so that a refusal writes nothing.
        this.#requireStorage();
        this.#callsLeft(quota, Date.now());
        if (!this.#settle(quota))
          return this.#db.write(() => {}, { signal, unsynced: true }).then(() => this.admit(pluginId, signal));
      }
      (this.#allotment as Allotment).left--;
    }
    this.add(pluginId, "calls", 1);
    return undefined;
  }

  /** For work that is no call, such as bundling. Throws `BUDGET_EXCEEDED` once the quota of CPU is spent. */
  requireCpu(): void {
    const { cpuMs, per } = this.#tenant.settings("recent").quota;
    if (cpuMs !== undefined) this.#callsLeft({ cpuMs, per }, Date.now());
  }

  /** By plugin. Another process's counts arrive within a second. */
  async read(since: number): Promise<Map<string, Counts>> {
    await this.flush();
    this.#requireWholeSpan(since);
    const rows = this.#db.all<Counts & { id: string }>(
      `SELECT plugin_id AS id, sum(calls) AS calls, sum(cpu_ms) AS cpuMs, sum(fetch_bytes) AS fetchBytes,
        sum(llm_tokens) AS llmTokens FROM metered WHERE time >= ? GROUP BY plugin_id`,
      since,
    );
    return new Map(rows.map(({ id, ...counts }) => [id, counts]));
  }

  /** A merged row cannot be split, and a bill would be wrong with it or without it. */
  #requireWholeSpan(since: number): void {
    const { size, span } = MERGES.find(({ age }) => since < Date.now() - age) ?? {};
    const start = size ? since - (since % size) : since;
    if (!size || start === since || !this.#db.get("SELECT 1 FROM metered WHERE time = ?", start)) return;
    const [given, from, to] = [since, start, start + size].map((time) => new Date(time).toISOString());
    const problem = `Usage as old as ${given} is kept by the ${span}, so it cannot be counted from then`;
    throw new GloveboxError("INVALID_INPUT", `${problem}. Give since as ${from} or ${to}.`);
  }

  /** Waits for the lock. */
  async flush(): Promise<void> {
    while (!this.#settle()) await this.#db.write(() => {}, { unsynced: true });
  }

  /** Writes the counts, hands back the calls that were not made, and takes more. False if the lock is taken. */
  #settle(quota?: Quota): boolean {
    if (!quota && this.#waiting.size === 0 && !this.#allotment) return true;
    const now = Date.now();
    const written = this.#db.tryWrite(() => {
      const next = quota && this.#allot(quota, now);
      this.#insert(now);
      if (next && quota.per) this.#spend(quota.per, next.start, next.taken, 0);
      return next;
    }, true);
    if (!written) return false;
    this.#waiting = new Map();
    this.#allotment = written.value;
    return true;
  }

  #allot(quota: Quota, now: number): Allotment {
    this.#requireStorage();
    const left = this.#callsLeft(quota, now);
    const [start, end] = boundsOf(quota.per ?? "month", now);
    const taken = quota.calls === undefined ? 0 : Math.ceil(left * SHARE);
    return { quota, start, end, taken, left: taken || Number.POSITIVE_INFINITY };
  }

  #callsLeft({ calls = Number.POSITIVE_INFINITY, cpuMs = Number.POSITIVE_INFINITY, per }: Quota, now: number): number {
    if (!per) return calls;
    const [start, end] = boundsOf(per, now);
    const sql = "SELECT calls, cpu_ms AS cpuMs FROM spent WHERE period = ? AND start = ?";
    const spent = this.#db.get<Counts>(sql, per, start) ?? noCounts();
    const own = this.#unwritten(per, start);
    const isOutOfCalls = spent.calls + own.calls >= calls;
    if (!isOutOfCalls && spent.cpuMs + own.cpuMs < cpuMs) return calls - spent.calls - own.calls;
    const what = isOutOfCalls ? counted(calls, "call") : `${cpuMs} ms of CPU`;
    const problem = `The tenant has used its quota of ${what} a ${per}`;
    throw new GloveboxError("BUDGET_EXCEEDED", `${problem}. It starts again at ${new Date(end).toISOString()}.`);
  }

  /** What the next write adds to that period. */
  #unwritten(period: Period, start: number): Pick<Counts, "calls" | "cpuMs"> {
    const held = this.#allotment;
    const sum = { calls: held?.quota.per === period && held.start === start ? -held.taken : 0, cpuMs: 0 };
    for (const { calls, cpuMs } of boundsOf(period, this.#since)[0] === start ? this.#waiting.values() : []) {
      sum.calls += calls;
      sum.cpuMs += cpuMs;
    }
    return sum;
  }

  #insert(now: number): void {
    for (const [id, { calls, cpuMs, fetchBytes, llmTokens }] of this.#waiting) {
      const sql = `INSERT INTO metered VALUES (?, ?, ?, ?, ?, ?) ${ADD}`;
      this.#db.run(sql, this.#since, id, calls, cpuMs, fetchBytes, llmTokens);
    }
    for (const period of ["minute", "day", "month"] as const) {
      const [start] = boundsOf(period, now);
      const { calls, cpuMs } = this.#unwritten(period, start);
      this.#spend(period, start, calls, cpuMs);
    }
    if (now - this.#mergedAt >= MINUTE) this.#merge(now);
  }

  #spend(period: Period, start: number, calls: number, cpuMs: number): void {
    this.#db.run("DELETE FROM spent WHERE period = ? AND start != ?", period, start);
    const add = "calls = calls + excluded.calls, cpu_ms = cpu_ms + excluded.cpu_ms";
    this.#db.run(`INSERT INTO spent VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET ${add}`, period, start, calls, cpuMs);
  }

  #merge(now: number): void {
    let from = 0;
    for (const { age, size } of MERGES) {
      const rows = `FROM metered WHERE time >= ? AND time < ? AND time % ${size} != 0`;
      const sums = "sum(calls), sum(cpu_ms), sum(fetch_bytes), sum(llm_tokens)";
      const merged = `SELECT time - time % ${size} AS at, plugin_id, ${sums} ${rows} GROUP BY at, plugin_id`;
      this.#db.run(`INSERT INTO metered ${merged} ${ADD}`, from, now - age);
      this.#db.run(`DELETE ${rows}`, from, now - age);
      from = now - age;
    }
    this.#mergedAt = now;
  }

  #writeSoon(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      try {
        if (!this.#db.isOpen || this.#settle()) return;
      } catch {
        // As on a full disk. The counts wait, and still hold in this process.
      }
      this.#writeSoon();
    }, WRITE_AFTER_MS).unref();
  }
}
