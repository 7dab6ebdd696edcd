import type { JsonObject } from "../../src/values/json.ts";
import type { Content } from "./content.ts";
import type { Database } from "./database.ts";
import type { Part } from "./part.ts";
import type { Revision } from "./revision.ts";
import type { Revocations } from "./revocations.ts";
import type { Cipher, Rewrite, StoredSecret } from "./secret-key.ts";
import type { ContentRef } from "./staging.ts";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS decisions (
    plugin_id TEXT NOT NULL, digest TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
    inherited INTEGER NOT NULL, PRIMARY KEY (plugin_id, digest, kind, name)
  ) STRICT;`;

/** The code that a decision is about. Changed code has another digest, and so starts with nothing. */
export interface Pin {
  id: string;
  digest: string;
}

export interface StoredGrant {
  permission: string;
  targets?: string[];
  userId?: string;
  sessionId?: string;
}

export interface Decided {
  grants: StoredGrant[];
  trusted: boolean;
  unjailed: boolean;
  /** `Decisions.reveal` gives a value. */
  secrets: Map<string, StoredSecret>;
  resources: Map<string, ContentRef>;
}

type Kind = "grant" | "trust" | "unjailed" | "secret" | "resource" | "python";

interface Row {
  digest: string;
  kind: Kind;
  name: string;
  value: string;
  /** 1 if an update passed it on, and 0 if the operator made it for this very code. */
  inherited: number;
}

export function nothingDecided(): Decided {
  return { grants: [], trusted: false, unjailed: false, secrets: new Map(), resources: new Map() };
}

/** Picks every grant of the permission, or only those made to one user or session. */
export function endedBy(permission: string, { userId, sessionId }: Pick<StoredGrant, "userId" | "sessionId">) {
  return (grant: StoredGrant): boolean =>
    grant.permission === permission &&
    (userId === undefined || userId === grant.userId) &&
    (sessionId === undefined || sessionId === grant.sessionId);
}

/** What the operator has decided about a package. Whether its manifest allows that is for the caller to check. */
export class Decisions implements Part {
  readonly #db: Database;
  readonly #content: Content;
  readonly #revision: Revision;
  readonly #revocations: Revocations;
  readonly #secretKey: Cipher;

  constructor(db: Database, content: Content, revision: Revision, revocations: Revocations, secretKey: Cipher) {
    db.exec(SCHEMA);
    this.#db = db;
    this.#content = content;
    this.#revision = revision;
    this.#revocations = revocations;
    this.#secretKey = secretKey;
  }

  get(pin: Pin, only?: "own" | "inherited"): Decided {
    const decided = nothingDecided();
    for (const { kind, name, value, inherited } of this.#rows(pin)) {
      if (only && only !== (inherited ? "inherited" : "own")) continue;
      if (kind === "grant") decided.grants.push(JSON.parse(value));
      else if (kind === "trust") decided.trusted = true;
      else if (kind === "unjailed") decided.unjailed = true;
      else if (kind === "secret") decided.secrets.set(name, JSON.parse(value));
      else decided.resources.set(name, JSON.parse(value));
    }
    return decided;
  }

  /** Every package of this id about which something is decided. */
  pins(id: string): Pin[] {
    return this.#db.all(
      "SELECT DISTINCT plugin_id AS id, digest FROM decisions WHERE plugin_id = ? AND digest != ''",
      id,
    );
  }

  /** Grants are never merged, so each keeps its own targets, user and session. */
  grant(pin: Pin, grant: StoredGrant): void {
    this.#put(pin, ...grantEntry(grant));
  }

  revokeOne(pin: Pin, grant: StoredGrant): void {
    this.#delete(pin, "grant", grantEntry(grant)[1]);
  }

  /** Ends every grant of the permission, or only those made to one user or session. Returns how many. */
  revoke(pin: Pin, permission: string, only: Pick<StoredGrant, "userId" | "sessionId"> = {}): number {
    return this.#db.transaction(() => {
      const ended = this.get(pin).grants.filter(endedBy(permission, only));
      for (const grant of ended) this.revokeOne(pin, grant);
      return ended.length;
    });
  }

  setTrusted(pin: Pin, trusted: boolean): void {
    this.#set(pin, "trust", "", trusted || null);
  }

  setUnjailed(pin: Pin, unjailed: boolean): void {
    this.#set(pin, "unjailed", "", unjailed || null);
  }

  /** It is a setting and gives no authority, so it is pinned to no digest, and outlasts an update. */
  python(id: string): string | undefined {
    const [row] = this.#rows({ id, digest: "" });
    return row && JSON.parse(row.value);
  }

  /** `null` removes it. */
  setPython(id: string, path: string | null): void {
    this.#set({ id, digest: "" }, "python", "", path);
  }

  /** `null` removes it. */
  setSecret(pin: Pin, name: string, value: string | null): void {
    this.#set(pin, "secret", name, value === null ? null : this.#secretKey.encrypt(value, secretLabel(pin.id, name)));
  }

  reveal(id: string, name: string, stored: StoredSecret): string {
    return this.#secretKey.decrypt(stored, secretLabel(id, name));
  }

  rewriteSecrets(rewrite: Rewrite): void {
    const sql = "SELECT rowid, plugin_id AS id, * FROM decisions WHERE kind = 'secret'";
    for (const row of this.#db.all<Pin & Row & { rowid: number }>(sql)) {
      const next = rewrite(JSON.parse(row.value), secretLabel(row.id, row.name));
      if (next === null) this.#delete(row, "secret", row.name);
      else this.#db.run("UPDATE decisions SET value = ? WHERE rowid = ?", JSON.stringify(next), row.rowid);
    }
  }

  /** `null` removes it. */
  setResource(pin: Pin, name: string, content: ContentRef | null): void {
    this.#db.transaction(() => {
      if (content?.sha256 !== this.get(pin).resources.get(name)?.sha256) this.#delete(pin, "resource", name);
      if (content) this.#put(pin, "resource", name, this.#content.keep(content, resourceOwner(pin, name)));
    });
  }

  /** Takes the place of all that the code inherited before. It overwrites none of the code's own decisions. */
  setInherited(pin: Pin, passed: Decided): void {
    const entries = entriesOf(passed);
    this.#db.transaction(() => {
      const rows = this.#rows(pin);
      for (const row of rows) {
        if (row.inherited && !entries.some(([kind, name]) => row.kind === kind && row.name === name))
          this.#end(pin, row);
      }
      for (const [kind, name, value] of entries) {
        if (rows.some((row) => !row.inherited && row.kind === kind && row.name === name)) continue;
        if (kind === "resource") this.#content.keep(value as ContentRef, resourceOwner(pin, name));
        this.#put(pin, kind, name, value, true);
      }
    });
  }

  /** Ends every decision about a plugin: for one digest, or for all. */
  clear(id: string, digest?: string): void {
    const sql = "SELECT * FROM decisions WHERE plugin_id = ? AND coalesce(digest = ?, TRUE)";
    this.#db.transaction(() => {
      for (const row of this.#db.all<Row>(sql, id, digest ?? null)) this.#end({ id, digest: row.digest }, row);
    });
  }

  forget(userId: string): void {
    const sql = "SELECT plugin_id AS id, digest, name FROM decisions WHERE kind = 'grant' AND value ->> 'userId' = ?";
    for (const row of this.#db.all<Pin & Row>(sql, userId)) this.#delete(row, "grant", row.name);
  }

  #rows({ id, digest }: Pin): Row[] {
    return this.#db.all("SELECT * FROM decisions WHERE plugin_id = ? AND digest = ? ORDER BY rowid", id, digest);
  }

  #end({ id, digest }: Pin, { kind, name }: Row): void {
    this.#delete({ id, digest }, kind, name);
    // An evaluation keeps its evaluator's code, with the trust that it had.
    if (kind === "trust") this.#revocations.add(id, { what: "trusted", digest });
    if (kind === "unjailed") this.#revocations.add(id, { what: "unjailed", digest });
  }

  #set(pin: Pin, kind: Kind, name: string, value: true | StoredSecret | null): void {
    if (value === null) this.#delete(pin, kind, name);
    else this.#put(pin, kind, name, value);
  }

  #put(pin: Pin, kind: Kind, name: string, value: unknown, isInherited = false): void {
    this.#db.transaction(() => {
      this.#db.run(
        "REPLACE INTO decisions VALUES (?, ?, ?, ?, ?, ?)",
        pin.id,
        pin.digest,
        kind,
        name,
        JSON.stringify(value),
        +isInherited,
      );
      this.#changed("set", pin, kind, name);
    });
  }

  #delete(pin: Pin, kind: Kind, name: string): void {
    const sql = "DELETE FROM decisions WHERE plugin_id = ? AND digest = ? AND kind = ? AND name = ?";
    this.#db.transaction(() => {
      if (this.#db.run(sql, pin.id, pin.digest, kind, name) === 0) return;
      if (kind === "resource") this.#content.release(resourceOwner(pin, name));
      this.#changed("removed", pin, kind, name);
    });
  }

  // It is never given the value, so that a secret cannot reach an event.
  #changed(change: "set" | "removed", { id, digest }: Pin, kind: Kind, name: string): void {
    const about: JsonObject & { userId?: string } = kind === "grant" ? JSON.parse(name) : name ? { name } : {};
    this.#revision.changed({
      type: `${kind}.${change}`,
      pluginId: id,
      userId: about.userId,
      data: { digest, ...about },
    });
  }
}

type Entry = [kind: Kind, name: string, value: unknown];

function grantEntry({ permission, targets, userId, sessionId }: StoredGrant): Entry {
  const grant = { permission, targets: targets?.toSorted(), userId, sessionId };
  return ["grant", JSON.stringify(grant), grant];
}

function entriesOf({ grants, secrets, resources, trusted, unjailed }: Decided): Entry[] {
  const entries = grants.map(grantEntry);
  for (const [name, value] of secrets) entries.push(["secret", name, value]);
  for (const [name, content] of resources) entries.push(["resource", name, content]);
  if (trusted) entries.push(["trust", "", true]);
  if (unjailed) entries.push(["unjailed", "", true]);
  return entries;
}

function secretLabel(id: string, name: string): string {
  return `secret ${name} of ${id}`;
}

function resourceOwner({ id, digest }: Pin, name: string): string {
  return `resources/${id}/${digest}/${name}`;
}
