import { constants, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import { GloveboxError } from "../../../../src/errors.ts";
import type { Limits } from "../../../../src/limits.ts";
import { readSqlValue, type SqlWriter, type WireValue } from "../../../../src/protocol/sql.ts";
import { NO_ROWS, type Packed, type Work } from "../messages.ts";
import { connect, disconnect, limitSize, sizeReader } from "./connect.ts";
import { packList, rowsOf } from "./rows.ts";
import { isOneStatement, leavesState, refusalOf } from "./rules.ts";

type Statement = Extract<Work, { sql: string }>;
type Cell = Parameters<SqlWriter["write"]>[0];

const { SQLITE_TRANSACTION, SQLITE_SAVEPOINT, SQLITE_SELECT, SQLITE_FUNCTION } = constants;
const WITHOUT_FILE: number[] = [SQLITE_TRANSACTION, SQLITE_SAVEPOINT, SQLITE_SELECT, SQLITE_FUNCTION];

/** A plugin's own database. */
export class Sql {
  readonly #db: DatabaseSyncInstance;
  readonly #limits: Limits;
  readonly #size: () => number;
  readonly #totalChanges: StatementSyncInstance;
  readonly #lastChanges: StatementSyncInstance;
  #refused: string | undefined;
  #hasState = false;
  #isOwnStatement = false;
  /** Whether the open transaction has read or written anything. */
  #hasUsedFile = false;

  constructor(file: string, limits: Limits) {
    this.#limits = limits;
    this.#db = connect(file, limits);
    this.#totalChanges = this.#db.prepare("SELECT total_changes() AS n");
    this.#lastChanges = this.#db.prepare("SELECT changes() AS changes, last_insert_rowid() AS lastInsertRowid");
    this.#size = sizeReader(this.#db);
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
    return this.inTransaction && !this.#hasUsedFile ? undefined : this.#size();
  }

  perform(statement: Statement, blobs: Uint8Array | null, maxBytes: number): Packed {
    this.#refused = undefined;
    if (!this.inTransaction) {
      this.#limitSize(maxBytes);
      this.#hasUsedFile = false;
    }
    try {
      return this.#run(statement, blobs);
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

  #run({ kind, sql, params }: Statement, blobs: Uint8Array | null): Packed {
    if (kind === "exec") {
      this.#db.exec(sql);
      return NO_ROWS;
    }
    if (!isOneStatement(sql)) {
      throw new GloveboxError("INVALID_INPUT", "Give exactly one statement. To run several, use db.exec().");
    }
    const bytes = new Uint8Array(blobs ?? []);
    const bind = (value: WireValue) => bindable(readSqlValue(value, bytes));
    const values = Array.isArray(params)
      ? params.map(bind)
      : [Object.fromEntries(Object.entries(params).map(([name, value]) => [name, bind(value)]))];
    const statement = this.#db.prepare(sql);
    if (kind === "query") return this.#pack(statement, values);
    for (const _ of cellsOf(statement, values));
    return this.#pack(this.#lastChanges, []);
  }

  #pack(statement: StatementSyncInstance, values: unknown[]): Packed {
    let keys: string[] | undefined;
    return packList(cellsOf(statement, values), this.#limits, (cells, writer) => {
      // Only now, since the first step compiles the statement again if another call has changed a table.
      keys ??= statement.columns().map(({ name }, at) => `${at > 0 ? "," : ""}${JSON.stringify(name)}:`);
      return `{${keys.reduce((text, key, at) => text + key + cellText(cells[at] as Cell, writer), "")}}`;
    });
  }
}

/** The binding builds a list much sooner than an object. */
function cellsOf(statement: StatementSyncInstance, values: unknown[]): Iterable<Cell[]> {
  statement.setReadBigInts(true);
  statement.setReturnArrays(true);
  return rowsOf(statement, values);
}

function bindable(value: Cell): Cell {
  // The binding would cut the text there, and store a whole number past 32 bits as a real.
  if (typeof value === "string" && value.includes("\0")) {
    throw new GloveboxError("INVALID_INPUT", "A text parameter cannot hold a NUL character. Pass it as a Uint8Array.");
  }
  return Number.isSafeInteger(value) ? BigInt(value as number) : value;
}

function cellText(value: Cell, writer: SqlWriter): string {
  // JSON has no word for infinity, but reads a number this large as one.
  const isInfinite = typeof value === "number" && !Number.isFinite(value);
  return isInfinite ? `${Math.sign(value)}e999` : JSON.stringify(writer.write(value));
}
