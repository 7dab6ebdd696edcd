import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { asksForTrust } from "../../src/formats/compatibility.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { optionalFlag } from "../../src/formats/options.ts";
import { quote, suggest } from "../../src/formats/wording.ts";
import { isObject } from "../../src/values/json.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { ContentRef, Decided, Store } from "../store/index.ts";
import type { Mark, Marks } from "../store/marks.ts";
import { CONFIDENTIAL, type ConfidentialOption, readConfidential, stricter } from "./confidential.ts";
import { type Grant, type GrantOption, readGrant } from "./grants.ts";
import { type Decisions, type Given, unrevoked } from "./revocation.ts";
import { tenantObstacle } from "./tenancy.ts";

/** What the operator can decide about a plugin in code. It lasts until the plugin is unloaded. */
export interface AuthorityOptions {
  grants?: GrantOption[];
  /** Lets an evaluator see private data. */
  trust?: boolean;
  /** Lets it run with no jail. */
  unjailed?: boolean;
  /** Name → value. The plugin never sees a value. */
  secrets?: Record<string, string>;
  /** Once a scope has had anything from it, no other plugin can carry data out of that scope. */
  confidential?: ConfidentialOption;
}

/** What depends on the manifest is checked by `readDecisions`. */
export const AUTHORITY_FIELDS = {
  grants: z.array(z.unknown()).optional(),
  trust: optionalFlag,
  unjailed: optionalFlag,
  confidential: CONFIDENTIAL.optional(),
  secrets: z.custom(isObject, "must be an object of names and values.").optional(),
};

export function noDecisions(): Given {
  return { grants: [], trusted: false, unjailed: false, secrets: new Map(), asOf: 0 };
}

export function givesAnything({ grants, trusted, unjailed, secrets }: Decisions): boolean {
  return grants.length > 0 || trusted || unjailed || secrets.size > 0;
}

export function mergeDecisions(first: Decisions, second: Decisions): Decisions {
  return {
    grants: [...first.grants, ...second.grants],
    trusted: first.trusted || second.trusted,
    unjailed: first.unjailed || second.unjailed,
    secrets: new Map([...first.secrets, ...second.secrets]),
    confidential: stricter(first.confidential, second.confidential),
  };
}

export function readDecisions(options: AuthorityOptions, manifest: Manifest): Decisions {
  const { grants = [], trust = false, unjailed = false, secrets = {} } = options;
  for (const [name, value] of Object.entries(secrets)) checkSecret(manifest, name, value);
  return {
    grants: grants.map((grant) => readGrant(grant, manifest)),
    trusted: trust,
    unjailed,
    secrets: new Map(Object.entries(secrets)),
    confidential: readConfidential(options.confidential, manifest),
  };
}

export function checkSecret({ id, secrets }: Manifest, name: string, value: unknown): void {
  if (!Object.hasOwn(secrets, name)) {
    const fix = suggest(name, Object.keys(secrets));
    throw new GloveboxError("INVALID_INPUT", `${id} declares no secret called ${quote(name)}. ${fix}`);
  }
  if (typeof value !== "string" || !/^[\x20-\x7e]+$/.test(value)) {
    const problem = "goes into an HTTP header, so it must be one line of printable ASCII, and not empty";
    throw new GloveboxError("INVALID_INPUT", `The secret ${name} of ${id} ${problem}.`);
  }
}

/**
 * All that one package may do. It is made from the digest of the very code that will run, so other code under the
 * same id starts with nothing. Stored decisions are read afresh whenever any process has changed one.
 */
export class Authority {
  readonly manifest: Manifest;
  readonly digest: string;
  /** Its name in marks. */
  readonly source: string;
  /** Holds its decisions. */
  readonly store: Store | undefined;
  readonly #marks: Marks | undefined;
  #given: Given;
  #stored: Decided | undefined;
  #python: string | undefined;
  #storedConfidential: string[] | undefined;
  #revision = -1;

  /**
   * With no `store`, only what is given counts: a plugin from `plugins.load()` can claim any id. Marks
   * bind it all the same, and know it by the key of its stores. A lent plugin is bound by the tenant's marks.
   */
  constructor(
    manifest: Manifest,
    digest: string,
    given: Given,
    store: Store | undefined,
    bound?: { marks: Marks; storeKey?: string },
  ) {
    this.source = bound?.storeKey ? `loaded:${bound.storeKey}` : manifest.id;
    this.#marks = bound?.marks ?? store?.marks;
    this.manifest = manifest;
    this.digest = digest;
    this.#given = given;
    this.store = store;
  }

  /** What was given by flag or in code, less what has been revoked since. */
  get given(): Given {
    this.#refresh();
    return this.#given;
  }

  /** The manifest must ask, and the operator must agree. */
  get trusted(): boolean {
    return (
      asksForTrust(this.manifest) && (this.given.trusted || (!this.given.isLent && this.#stored?.trusted === true))
    );
  }

  get unjailed(): boolean {
    // With no jail, every call asks this, so it shares the registry's poll of the store.
    this.#refresh(this.#given.unjailed ? "recent" : "current");
    return this.#given.unjailed || this.#stored?.unjailed === true;
  }

  get grants(): Grant[] {
    const { store, given } = this;
    return [...given.grants, ...((this.#stored?.grants ?? []) as Grant[])].filter(
      (grant) =>
        this.manifest.permissions.includes(grant.permission) &&
        // The operator's users are not the tenant's, whatever their ids.
        !(given.isLent && (grant.userId || grant.sessionId)) &&
        !(store && tenantObstacle(store, grant)),
    );
  }

  /** Stored by `plugins python`. */
  get python(): string | undefined {
    this.#refresh("recent");
    return this.#python;
  }

  /** Whom it shares with, if it is confidential. Every call asks, so this too shares the registry's poll. */
  get confidential(): string[] | undefined {
    this.#refresh("recent");
    return stricter(this.#given.confidential, this.#storedConfidential);
  }

  /** The first mark that keeps this plugin from carrying data out of the scope. */
  markOn(scope: Scope): Mark | undefined {
    const marks = this.#marks;
    return marks?.on(scope).find((mark) => !marks.excepts(mark, this.source));
  }

  secret(name: string): string | undefined {
    const given = this.given.secrets.get(name);
    const stored = this.#stored?.secrets.get(name);
    return given ?? (stored === undefined ? undefined : this.store?.decisions.reveal(this.manifest.id, name, stored));
  }

  /** It needs no key. */
  hasSecret(name: string): boolean {
    return this.given.secrets.has(name) || this.#stored?.secrets.has(name) === true;
  }

  resource(name: string): ContentRef | undefined {
    return this.given.resources?.get(name) ?? this.#stored?.resources.get(name);
  }

  #refresh(read: "current" | "recent" = "current"): void {
    if (!this.store) return;
    const revision = this.store.revision[read]();
    if (revision === this.#revision) return;
    const { manifest, digest } = this;
    this.#stored = this.store.decisions.get({ id: manifest.id, digest }, this.#given.isOnTrial ? "own" : undefined);
    this.#storedConfidential = this.store.marks.confidential(manifest.id);
    this.#given = unrevoked(this.store, manifest.id, digest, this.#given);
    this.#python = this.store.decisions.python(manifest.id);
    this.#revision = revision;
  }
}
