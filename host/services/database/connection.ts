import { GloveboxError } from "../../../src/errors.ts";
import { CHUNK_BYTES } from "../../../src/protocol/payloads.ts";
import type { Permit } from "../../authority/permissions.ts";
import type { Served } from "../../supervisor/index.ts";
import type { CallContext } from "../context.ts";
import { databaseName } from "../stores/places.ts";
import { Streams } from "../streams.ts";
import type { Outcome, Packed, Work } from "./messages.ts";
import type { Loan, Pool } from "./pool.ts";

export type DatabasePermit = Permit<"database_access" | "vector_store">;

const ROLLBACK = /^\s*ROLLBACK(\s+TRANSACTION)?[\s;]*$/i;
const NO_ROWS: Packed = { bytes: Buffer.from("[]"), textBytes: 2 };

/** One call's way to its user's database and vectors. Its requests run in order, and its transaction ends with it. */
export class Connection {
  readonly #call: CallContext;
  #turn: Promise<unknown> = Promise.resolve();
  #loan: Loan | undefined;
  #inTransaction = false;
  /** An error undid the transaction. The statements that were meant to be part of it must not run without it. */
  #isUndone = false;

  constructor(call: CallContext) {
    this.#call = call;
  }

  /** The grants are read again when the request's turn comes, so one that has waited still meets a revocation. */
  async serve(pool: Pool, permit: DatabasePermit, work: Work, blobs: Uint8Array | null): Promise<Served> {
    const done = this.#turn.then(() => {
      permit.use();
      return this.#perform(pool, work, blobs);
    });
    this.#turn = done.catch(() => {});
    const { bytes, textBytes } = await done;
    if (bytes.length <= CHUNK_BYTES) return { value: { textBytes }, bytes };
    return { value: { textBytes, download: this.#call.state(Streams).offer([bytes], bytes.length) } };
  }

  unfinished(): GloveboxError | undefined {
    if (!this.#inTransaction && !this.#isUndone) return undefined;
    const problem = "The call ended with a transaction open, so its changes were rolled back";
    return new GloveboxError("INVALID_RESULT", `${problem}. Send COMMIT or ROLLBACK, or await ctx.db.transaction().`);
  }

  async end(): Promise<void> {
    await this.#turn;
    await this.#loan?.process.perform("close").catch(() => {});
    this.#giveBack();
  }

  async #perform(pool: Pool, work: Work, blobs: Uint8Array | null): Promise<Packed> {
    if (this.#isUndone && "sql" in work) {
      if (!ROLLBACK.test(work.sql)) {
        throw new GloveboxError("CONFLICT", "An earlier error undid this transaction. Send ROLLBACK, and begin again.");
      }
      this.#isUndone = false;
      return NO_ROWS;
    }
    const { environment, scope, signal } = this.#call;
    const { limits } = environment;
    this.#loan ??= await pool.borrow(this.#call);
    let outcome: Outcome | undefined;
    try {
      outcome = await this.#loan.process.perform({ work, tenant: databaseName(scope), limits }, blobs, signal);
    } finally {
      this.#isUndone ||= this.#inTransaction && !outcome?.packed && !outcome?.inTransaction;
      this.#inTransaction = outcome?.inTransaction ?? false;
      if (!outcome?.hasState) this.#giveBack();
    }
    if (outcome.error) throw new GloveboxError(outcome.error.code, outcome.error.message);
    return outcome.packed ?? NO_ROWS;
  }

  #giveBack(): void {
    this.#loan?.giveBack();
    this.#loan = undefined;
  }
}
