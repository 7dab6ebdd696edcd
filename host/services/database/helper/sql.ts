import { constants, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import { GloveboxError } from "../../../../src/errors.ts";
import type { Limits } from "../../../../src/limits.ts";
import { readSqlValue, type SqlWriter, type WireValue } from "../../../../src/protocol/sql.ts";
import type { Packed, Work } from "../messages.ts";
import { connect, disconnect, limitSize, sizeOf } from "./connect.ts";
import { packList, rowsOf } from "./rows.ts";
import { isOneStatement, leavesState, refusalOf } from "./rules.ts";

type Statement = Extract<Work, { sql: string }>;
type Row = Record<string, Parameters<SqlWriter["write"]>[0]>;

const { SQLITE_TRANSACTION, SQLITE_SAVEPOINT, SQLITE_SELECT, SQLITE_FUNCTION } = constants;
const WITHOUT_FILE: number[] = [SQLITE_TRANSACTION, SQLITE_SAVEPOINT, SQLITE_SELECT, SQLITE_FUNCTION];

/** A plugin's own database. */
export class Sql {
  readonly #db: DatabaseSyncInstance;
  readonly #limits: Limits;
  readonly #totalChanges: StatementSyncInstance;
  #refused: string | undefined;
  #hasState = false;
  #isOwnStatement = false;
  /** Whether the open transaction has read or written anything. */
  #hasUsedFile = false;

  constructor(file: string, limits: Limits) {
    this.#limits = limits;
    this.#db = connect(file, limits);
    this.#totalChanges = this.#db.prepare("SELECT total_changes() AS n");
    this.#db.setAuthorizer((action, first, second, db) => {
      if (this.#isOwnStatement) return constants.SQLITE_OK;
      const refused = refusalOf(action, first, second);
      this.#refused ??= refused;
      this.#hasState ||= leavesState(action, first, second, db);
      this.#hasUsedFile ||= !WITHOUT_FILE.includes(action);
      return refused ? constants.SQLITE_DENY : constants.SQLITE_OK;
    });
  }

  get inTransaction(): boolean {
    return this.#db.isTransaction;
  }

  /** After a change, `last_insert_rowid()` and `changes()` are state too. */
  get hasState(): boolean {
    return this.#hasState || this.inTransaction || this.#totalChanges.all()[0].n > 0;
  }

  // Reading this, or setting the limit, would begin a transaction's snapshot early. Its first write could then fail.
  get fileBytes(): number | undefined {
    return this.inTransaction && !this.#hasUsedFile ? undefined : sizeOf(this.#db);
  }

  perform(statement: Statement, blobs: Uint8Array | null, maxBytes: number): Packed {
    this.#refused = undefined;
    if (!this.inTransaction) {
      this.#limitSize(maxBytes);
      this.#hasUsedFile = false;
    }
    try {
      return packList(this.#rows(statement, blobs), this.#limits, rowText);
    } catch (error) {
      if (!this.#refused) throw error;
      throw new GloveboxError("PERMISSION_DENIED", `A plugin's SQL cannot use ${this.#refused}.`);
    }
  }

  /** Rolls back what was not committed. */
  close(): void {
    disconnect(this.#db);
  }

  #limitSize(maxBytes: number): void {
    this.#isOwnStatement = true;
    try {
      limitSize(this.#db, maxBytes);
    } finally {
      this.#isOwnStatement = false;
    }
  }

  *#rows({ kind, sql, params }: Statement, blobs: Uint8Array | null): Iterable<Row> {
    if (kind === "exec") return this.#db.exec(sql);
    if (!isOneStatement(sql)) {
      throw new GloveboxError("INVALID_INPUT", "Give exactly one statement. To run several, use db.exec().");
    }
    const bytes = new Uint8Array(blobs ?? []);
    const bind = (value: WireValue) => bindable(readSqlValue(value, bytes));
    const values = Array.isArray(params)
      ? params.map(bind)
      : [Object.fromEntries(Object.entries(params).map(([name, value]) => [name, bind(value)]))];
    const statement = this.#db.prepare(sql);
    statement.setReadBigInts(true);
    const rows = rowsOf<Row>(statement, values);
    yield* kind === "run" ? this.#changes(rows) : rows;
  }

  *#changes(rows: Iterable<Row>): Iterable<Row> {
    for (const _ of rows);
    const counts = this.#db.prepare("SELECT changes() AS changes, last_insert_rowid() AS lastInsertRowid");
    counts.setReadBigInts(true);
    yield counts.get();
  }
}

function bindable(value: Row[string]): Row[string] {
  // The binding would cut the text there, and store a whole number past 32 bits as a real.
  if (typeof value === "string" && value.includes("\0")) {
    throw new GloveboxError("INVALID_INPUT", "A text parameter cannot hold a NUL character. Pass it as a Uint8Array.");
  }
  return Number.isSafeInteger(value) ? BigInt(value as number) : value;
}

function rowText(row: Row, writer: SqlWriter): string {
  const cells = Object.entries(row).map(([name, value]) => {
    // JSON has no word for infinity, but reads a number this large as one.
    const isInfinite = typeof value === "number" && !Number.isFinite(value);
    return `${JSON.stringify(name)}:${isInfinite ? `${Math.sign(value)}e999` : JSON.stringify(writer.write(value))}`;
  });
  return `{${cells.join(",")}}`;
}
