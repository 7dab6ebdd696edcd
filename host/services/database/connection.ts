import { lstat } from "node:fs/promises";
import { basename, join } from "node:path";
import { GloveboxError } from "../../../src/errors.ts";
import { userIsFull } from "../../../src/limits.ts";
import { CHUNK_BYTES } from "../../../src/protocol/payloads.ts";
import type { Permit } from "../../authority/permissions.ts";
import { ifThere } from "../../store/files.ts";
import { Serial } from "../../store/turns.ts";
import type { FilesAccount } from "../../store/usage.ts";
import type { Served } from "../../supervisor/index.ts";
import type { CallContext } from "../context.ts";
import { databaseFolder, databaseName } from "../stores/places.ts";
import { Streams } from "../streams.ts";
import { NO_ROWS, type Outcome, type Packed, type Work } from "./messages.ts";
import type { Loan, Pool } from "./pool.ts";

export type DatabasePermit = Permit<"database_access" | "vector_store">;

const ROLLBACK = /^\s*ROLLBACK(\s+TRANSACTION)?[\s;]*$/i;

/** One call's way to its user's database and vectors. Its requests run in order, and its transaction ends with it. */
export class Connection {
  readonly #call: CallContext;
  readonly #turns = new Serial();
  #loan: Loan | undefined;
  #inTransaction = false;
  #sqlFile: string | undefined;
  /** An error undid the transaction. The statements that were meant to be part of it must not run without it. */
  #isUndone = false;
  /** Files whose size is in doubt: a script can commit and then fail, a transaction be undone, or a process killed. */
  readonly #unmeasured = new Map<string, FilesAccount>();

  constructor(call: CallContext) {
    this.#call = call;
  }

  /** The grants are read again when the request's turn comes, so one that has waited still meets a revocation. */
  async serve(pool: Pool, permit: DatabasePermit, work: Work, blobs: Uint8Array | null): Promise<Served> {
    const { bytes, textBytes } = await this.#turns.run(() => {
      permit.use();
      return this.#perform(pool, work, blobs);
    });
    if (bytes.length <= CHUNK_BYTES) return { value: { textBytes }, bytes };
    return { value: { textBytes, download: this.#call.state(Streams).offerBytes(bytes) } };
  }

  unfinished(): GloveboxError | undefined {
    if (!this.#inTransaction && !this.#isUndone) return undefined;
    const problem = "The call ended with a transaction open, so its changes were rolled back";
    return new GloveboxError("INVALID_RESULT", `${problem}. Send COMMIT or ROLLBACK, or await ctx.db.transaction().`);
  }

  async end(): Promise<void> {
    await this.#turns.idle;
    await this.#loan?.process.perform("close").catch(() => {});
    this.#giveBack();
    this.#noteTransaction(false);
    for (const [file, account] of this.#unmeasured) account.note(await sizeOnDisk(file));
    this.#call.environment.store.usage.write();
  }

  async #perform(pool: Pool, work: Work, blobs: Uint8Array | null): Promise<Packed> {
    if (this.#isUndone && "sql" in work) {
      if (!ROLLBACK.test(work.sql)) {
        throw new GloveboxError("CONFLICT", "An earlier error undid this transaction. Send ROLLBACK, and begin again.");
      }
      this.#isUndone = false;
      return NO_ROWS;
    }
    const { environment, plugin, scope, signal } = this.#call;
    const { store, limits } = environment;
    this.#loan ??= await pool.borrow(this.#call);
    const { process } = this.#loan;
    const tenant = databaseName(scope);
    const folder = databaseFolder(store.dataDir, plugin.storeKey);
    const name = `${tenant}.${"sql" in work ? "sql" : "vectors"}`;
    const file = join(folder, name);
    const account = store.usage.files(scope, `${basename(folder)}/${name}`);
    if ("sql" in work) this.#sqlFile = file;
    const claim = { bytes: limits.databaseBytes, file, by: this, isUrgent: this.#inTransaction, signal };
    const outcome = await store.usage.growth.during(scope, claim, async () => {
      const wasInTransaction = this.#inTransaction;
      let outcome: Outcome | undefined;
      try {
        const maxBytes = Math.min(limits.databaseBytes, account?.allowed() ?? limits.databaseBytes);
        outcome = await process.perform({ work, tenant, maxBytes }, blobs, signal);
        return outcome;
      } finally {
        this.#isUndone ||= wasInTransaction && !outcome?.packed && !outcome?.inTransaction;
        this.#inTransaction = outcome?.inTransaction ?? false;
        this.#noteTransaction(this.#inTransaction);
        if (!outcome?.hasState) this.#giveBack();
        if (outcome?.fileBytes !== undefined) {
          account?.note(outcome.fileBytes);
          if (account && this.#inTransaction) this.#unmeasured.set(file, account);
          else this.#unmeasured.delete(file);
        } else if (account && (work.kind === "exec" || !outcome)) {
          this.#unmeasured.set(file, account);
          if (!this.#inTransaction) account.note(await sizeOnDisk(file));
        }
      }
    });
    if (!outcome.error) return outcome.packed ?? NO_ROWS;
    // The helper knows only that the room was less than `databaseBytes`.
    if (account && outcome.error.message === userIsFull(limits).message) throw account.full();
    throw new GloveboxError(outcome.error.code, outcome.error.message);
  }

  #noteTransaction(isOpen: boolean): void {
    if (this.#sqlFile) this.#call.environment.store.usage.growth.noteTransaction(this.#sqlFile, this, isOpen);
  }

  #giveBack(): void {
    this.#loan?.giveBack();
    this.#loan = undefined;
  }
}

/** Never too low: the log may hold pages that the database has too. */
async function sizeOnDisk(file: string): Promise<number> {
  const files = await Promise.all([file, `${file}-wal`].map((path) => ifThere(lstat(path))));
  return files.reduce((sum, stats) => sum + (stats?.size ?? 0), 0);
}
