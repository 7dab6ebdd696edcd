import { createPrivateKey, generateKeyPairSync, type KeyObject, randomBytes } from "node:crypto";
import type { Database } from "./database.ts";
import type { Cipher, Rewrite, StoredSecret } from "./secret-key.ts";

const SCHEMA = "CREATE TABLE IF NOT EXISTS own_keys (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID";

const MAKERS = {
  /** Signs receipts, and their salts are derived from it. */
  receipts: () => generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }) as string,
  /** Each tenant's key for its secrets is derived from it, so that one rotation covers them all. */
  tenants: () => randomBytes(32).toString("base64"),
};

type Name = keyof typeof MAKERS;

const labelOf = (name: string) => `key for ${name}`;

/** The keys that a data folder makes for itself, each on first use. They are stored as secrets are. */
export class OwnKeys {
  readonly #db: Database;
  readonly #cipher: Cipher;

  constructor(db: Database, cipher: Cipher) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#cipher = cipher;
  }

  find(name: Name): string | undefined {
    const row = this.#db.get<{ value: string }>("SELECT value FROM own_keys WHERE name = ?", name);
    return row && this.#cipher.decrypt(JSON.parse(row.value), labelOf(name));
  }

  async get(name: Name): Promise<string> {
    await this.#cipher.prepare?.();
    const make = () => {
      const key = MAKERS[name]();
      this.#put(name, this.#cipher.encrypt(key, labelOf(name)));
      return key;
    };
    // Another process may make one while this waits for the lock.
    return this.find(name) ?? this.#db.write(() => this.find(name) ?? make());
  }

  async forReceipts(): Promise<KeyObject> {
    return createPrivateKey(await this.get("receipts"));
  }

  rewrite(rewrite: Rewrite): void {
    for (const { name, value } of this.#db.all<{ name: string; value: string }>("SELECT * FROM own_keys")) {
      const next = rewrite(JSON.parse(value), labelOf(name));
      if (next) this.#put(name, next);
      else this.#db.run("DELETE FROM own_keys WHERE name = ?", name);
    }
  }

  #put(name: string, value: StoredSecret): void {
    this.#db.run("REPLACE INTO own_keys VALUES (?, ?)", name, JSON.stringify(value));
  }
}
