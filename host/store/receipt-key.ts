import { createPrivateKey, generateKeyPairSync, type KeyObject } from "node:crypto";
import type { Database } from "./database.ts";

const SCHEMA =
  "CREATE TABLE IF NOT EXISTS receipt_key (one INTEGER PRIMARY KEY CHECK (one = 1), pem TEXT NOT NULL) STRICT";

/** The key that signs this data folder's receipts, and from which their salts are derived. */
export class ReceiptKey {
  readonly #db: Database;

  constructor(db: Database) {
    db.exec(SCHEMA);
    this.#db = db;
  }

  /** It is made on first use. */
  async get(): Promise<KeyObject> {
    const stored = () => this.#db.get<{ pem: string }>("SELECT pem FROM receipt_key")?.pem;
    if (stored() === undefined) {
      const pem = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }) as string;
      // Another process may have made one meanwhile.
      await this.#db.write(() => this.#db.run("INSERT OR IGNORE INTO receipt_key VALUES (1, ?)", pem));
    }
    return createPrivateKey(stored() as string);
  }
}
