// With GLOVEBOX_SECRET_KEY, secrets and the receipts' key are stored encrypted. See docs/store.md.
import { createCipheriv, createDecipheriv, createHmac, randomBytes } from "node:crypto";
import { GloveboxError } from "../../src/errors.ts";
import type { Database } from "./database.ts";

const SCHEMA =
  "CREATE TABLE IF NOT EXISTS secret_key (one INTEGER PRIMARY KEY CHECK (one = 1), fingerprint TEXT NOT NULL) STRICT";

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Plain text, or the nonce, tag and ciphertext in Base64. */
export type StoredSecret = string | { encrypted: string };

/** `label` says whose secret it is. It is authenticated, so a value that is moved to another's row does not decrypt. */
export type Rewrite = (stored: StoredSecret, label: string) => StoredSecret | null;

export interface Cipher {
  /** Call it before the transaction that encrypts. */
  prepare?(): Promise<unknown>;
  /** Call it in the transaction that stores the value. */
  encrypt(text: string, label: string): StoredSecret;
  decrypt(stored: StoredSecret, label: string): string;
  /** Drops a value whose key was lost, where the key is kept in another store. */
  unlessLost?: Rewrite;
}

export function readKey(text: string | undefined, name: string): Buffer | undefined {
  if (!text) return undefined;
  if (/^[\w+/-]{43}=?$/.test(text.trim())) return Buffer.from(text.trim(), "base64");
  throw new GloveboxError(
    "INVALID_INPUT",
    `${name} must be 32 bytes in Base64. Make one with: openssl rand -base64 32`,
  );
}

const fingerprintOf = (key: Buffer | undefined): string | undefined =>
  key && createHmac("sha256", key).update("fingerprint").digest("hex");

/** This process's key. The folder keeps a fingerprint of its own, so that no secret is stored under another or none. */
export class SecretKey implements Cipher {
  readonly #db: Database;
  readonly #key = readKey(process.env.GLOVEBOX_SECRET_KEY, "GLOVEBOX_SECRET_KEY");

  constructor(db: Database) {
    db.exec(SCHEMA);
    this.#db = db;
  }

  /** Whether there is a key, and the folder has had none so far. */
  get isNew(): boolean {
    return this.#key !== undefined && this.#fingerprint() === undefined;
  }

  encrypt(text: string, label: string): StoredSecret {
    return this.#fingerprint() === undefined ? text : encrypt(text, label, this.#rightKey());
  }

  decrypt(stored: StoredSecret, label: string): string {
    return typeof stored === "string" ? stored : decrypt(stored.encrypted, label, this.#rightKey());
  }

  /**
   * Makes this process's key the folder's, and gives what moves each value to it. Call both in one transaction. With
   * `"lost"` for the old key, the values that it encrypted are dropped. Gives nothing if there is nothing to do.
   */
  takeOver(old: Buffer | undefined | "lost"): Rewrite | undefined {
    const [had, fingerprint] = [this.#fingerprint(), fingerprintOf(this.#key)];
    if (fingerprint === undefined) throw new GloveboxError("INVALID_INPUT", "Set GLOVEBOX_SECRET_KEY to the new key.");
    if (had === fingerprint) return undefined;
    if (had !== undefined && old !== "lost" && had !== fingerprintOf(old)) {
      const problem = "The old key is not the one that this data folder's secrets are encrypted with";
      throw new GloveboxError("INVALID_INPUT", `${problem}. Check GLOVEBOX_OLD_SECRET_KEY. Nothing was changed.`);
    }
    this.#db.run("REPLACE INTO secret_key VALUES (1, ?)", fingerprint);
    return (stored, label) => {
      if (typeof stored === "string") return this.encrypt(stored, label);
      return old instanceof Buffer ? this.encrypt(decrypt(stored.encrypted, label, old), label) : null;
    };
  }

  #fingerprint(): string | undefined {
    return this.#db.get<{ fingerprint: string }>("SELECT fingerprint FROM secret_key")?.fingerprint;
  }

  #rightKey(): Buffer {
    if (this.#key && fingerprintOf(this.#key) === this.#fingerprint()) return this.#key;
    const problem = `GLOVEBOX_SECRET_KEY ${this.#key ? "is not their key" : "is not set"}`;
    const fix = "Start again with the right key. To change it, see: glovebox secrets rotate-key --help";
    throw new GloveboxError("STORE_FAILED", `This data folder's secrets are encrypted, and ${problem}. ${fix}`);
  }
}

/** A tenant's secrets are always encrypted, with a key that is derived from one of the operator's. */
export function tenantCipher(
  id: string,
  keys: { find(name: "tenants"): string | undefined; get(name: "tenants"): Promise<string> },
): Cipher {
  const find = () => {
    const found = keys.find("tenants");
    return found === undefined ? undefined : createHmac("sha256", found).update(id).digest();
  };
  const key = () => {
    const found = find();
    if (found) return found;
    throw new GloveboxError("STORE_FAILED", "The key of this secret was lost. Set the secret again.");
  };
  return {
    prepare: () => keys.get("tenants"),
    encrypt: (text, label) => encrypt(text, label, key()),
    decrypt: (stored, label) => (typeof stored === "string" ? stored : decrypt(stored.encrypted, label, key())),
    unlessLost(stored, label) {
      // Outside the `try`, so that a store which cannot be read is not taken for a lost key.
      const found = find();
      if (!found) return null;
      try {
        if (typeof stored !== "string") decrypt(stored.encrypted, label, found);
        return stored;
      } catch {
        return null;
      }
    },
  };
}

function encrypt(text: string, label: string, key: Buffer): StoredSecret {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, key, nonce).setAAD(Buffer.from(label));
  const body = Buffer.concat([cipher.update(text), cipher.final()]);
  return { encrypted: Buffer.concat([nonce, cipher.getAuthTag(), body]).toString("base64") };
}

function decrypt(encrypted: string, label: string, key: Buffer): string {
  const bytes = Buffer.from(encrypted, "base64");
  try {
    const cipher = createDecipheriv(CIPHER, key, bytes.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
    cipher.setAAD(Buffer.from(label)).setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
    return Buffer.concat([cipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), cipher.final()]).toString();
  } catch (cause) {
    throw new GloveboxError("STORE_FAILED", `The stored ${label} is damaged. Set it again, or restore a backup.`, {
      cause,
    });
  }
}
