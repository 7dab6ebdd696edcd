import { cut } from "../../src/values/text.ts";
import type { Database } from "./database.ts";
import { type Page, type PageQuery, readPage } from "./paging.ts";
import type { Part } from "./part.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS tenant_log (
    seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, plugin_id TEXT NOT NULL, user_id TEXT, entry TEXT NOT NULL
  ) STRICT;`;

const KEPT_ENTRIES = 2_000;
const MESSAGE_BYTES = 2_048;
const WRITE_AFTER_MS = 400;

/** A line that a plugin logged, or a call that failed. */
export interface LogEntry {
  /** Milliseconds since 1970. */
  time: number;
  pluginId: string;
  level: string;
  message: string;
  /** Absent for a line that belongs to no call. */
  userId?: string | undefined;
  traceId?: string | undefined;
  /** Only a failure has these. */
  capability?: string;
  code?: string;
}

/** A tenant's newest logs and failures. They are written behind, so a crash may lose the last. */
export class TenantLog implements Part {
  isForgotten = (_userId: string): boolean => false;
  readonly #db: Database;
  #waiting: LogEntry[] = [];
  #timer: NodeJS.Timeout | undefined;

  constructor(db: Database) {
    db.exec(SCHEMA);
    this.#db = db;
  }

  add({ message, traceId, ...rest }: Omit<LogEntry, "time">): void {
    const entry = {
      time: Date.now(),
      ...rest,
      message: cut(message, MESSAGE_BYTES),
      traceId: traceId && cut(traceId, 256),
    };
    if (this.#waiting.push(entry) > KEPT_ENTRIES) this.#waiting.shift();
    this.#timer ??= setTimeout(() => void this.flush(), WRITE_AFTER_MS).unref();
  }

  /** Newest first. */
  async page({ pluginId, ...query }: PageQuery & { pluginId?: string | undefined }): Promise<Page<LogEntry>> {
    await this.flush();
    const toEntry = (row: { seq: number; entry: string }): LogEntry => JSON.parse(row.entry);
    return readPage(this.#db, "tenant_log", { "plugin_id = ?": pluginId }, { ...query, newestFirst: true }, toEntry);
  }

  /** It never rejects. What cannot be written is dropped, or it could outlast a `forget`. */
  async flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#waiting.length === 0) return;
    try {
      await this.#db.write(() => this.#insert(), { unsynced: true });
    } catch {
      this.#waiting = [];
    }
  }

  /** A line that belongs to no call may hold anyone's data, so those go too. */
  forget(userId: string): void {
    this.#db.run("DELETE FROM tenant_log WHERE user_id = ? OR user_id IS NULL", userId);
  }

  prune(before: number): void {
    this.#db.run("DELETE FROM tenant_log WHERE time < ?", before);
  }

  #insert(): void {
    const entries = this.#waiting.splice(0);
    const users = new Set(entries.map(({ userId }) => userId));
    for (const userId of users) if (userId && this.isForgotten(userId)) users.delete(userId);
    for (const entry of entries.filter(({ userId }) => users.has(userId))) {
      const { time, pluginId, userId = null } = entry;
      this.#db.run("INSERT INTO tenant_log VALUES (NULL, ?, ?, ?, ?)", time, pluginId, userId, JSON.stringify(entry));
    }
    this.#db.run("DELETE FROM tenant_log WHERE seq <= (SELECT max(seq) FROM tenant_log) - ?", KEPT_ENTRIES);
  }
}
