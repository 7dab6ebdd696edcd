import { createPrivateKey, generateKeyPairSync, type KeyObject } from "node:crypto";
import type { Database } from "./database.ts";
import type { Rewrite, SecretKey, StoredSecret } from "./secret-key.ts";

const SCHEMA =
  "CREATE TABLE IF NOT EXISTS receipt_key (one INTEGER PRIMARY KEY CHECK (one = 1), value TEXT NOT NULL) STRICT";
const LABEL = "key for receipts";

/** The key that signs this data folder's receipts, and from which their salts are derived. */
export class ReceiptKey {
  readonly #db: Database;
  readonly #secretKey: SecretKey;

  constructor(db: Database, secretKey: SecretKey) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#secretKey = secretKey;
  }

  /** It is made on first use. */
  async get(): Promise<KeyObject> {
    const make = () => {
      const pem = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }) as string;
      return this.#put(this.#secretKey.encrypt(pem, LABEL));
    };
    // Another process may make one while this waits for the lock.
    const stored = this.#stored() ?? (await this.#db.write(() => this.#stored() ?? make()));
    return createPrivateKey(this.#secretKey.decrypt(stored, LABEL));
  }

  rewrite(rewrite: Rewrite): void {
    const stored = this.#stored();
    const next = stored && rewrite(stored, LABEL);
    if (next) this.#put(next);
    else this.#db.run("DELETE FROM receipt_key");
  }

  #stored(): StoredSecret | undefined {
    const row = this.#db.get<{ value: string }>("SELECT value FROM receipt_key");
    return row && JSON.parse(row.value);
  }

  #put(value: StoredSecret): StoredSecret {
    this.#db.run("REPLACE INTO receipt_key VALUES (1, ?)", JSON.stringify(value));
    return value;
  }
}
