import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { NO_OPTIONS, type NoOptions, optionalText, optionsOf, readOptions } from "../../src/formats/options.ts";
import { quote } from "../../src/formats/wording.ts";
import { readTenantId, scopeOf } from "../../src/values/scope.ts";
import { ROLES, type Role, type StoredToken } from "../store/tokens.ts";
import type { Core } from "./core.ts";
import { millisecondsOf } from "./erase.ts";
import type { OpenTenants } from "./open-tenants.ts";

export type { Role };

export interface TokenOptions {
  role: Role;
  /** Default: none, so it reaches the operator's own plugins and data. */
  tenantId?: string;
  /** Default: none, so each request may name one. */
  userId?: string;
  /** How long it lasts: milliseconds, or text such as `"30d"`. Default: for good. */
  expires?: number | string;
}

export interface TokenInfo {
  id: string;
  role: Role;
  tenantId: string | null;
  userId: string | null;
  /** ISO 8601. */
  createdAt: string;
  expiresAt: string | null;
}

const CREATE = optionsOf({
  role: z.enum(ROLES),
  tenantId: optionalText,
  userId: optionalText,
  expires: z.unknown().optional(),
});

const infoOf = ({ id, role, tenantId, userId, createdAt, expiresAt }: StoredToken): TokenInfo => ({
  ...{ id, role, tenantId: tenantId || null, userId: userId || null },
  createdAt: new Date(createdAt).toISOString(),
  expiresAt: expiresAt === null ? null : new Date(expiresAt).toISOString(),
});

/** The tokens that `glovebox serve` takes. On a tenant's core, as under `--tenant`, it sees only that tenant's. */
export class Tokens {
  readonly #core: Core;
  readonly #open: OpenTenants<unknown>;

  /** @internal */
  constructor(core: Core, open: OpenTenants<unknown>) {
    this.#core = core;
    this.#open = open;
  }

  /** Only its hash is stored, so `token` is given this once. */
  async create(options: TokenOptions): Promise<TokenInfo & { token: string }> {
    const { role, expires, ...named } = readOptions(CREATE, options, "tokens.create()");
    // A failed look-up in the application must not widen a token to every user, or to the operator.
    for (const key of ["tenantId", "userId"] as const) {
      if (!(key in options) || named[key] !== undefined) continue;
      throw new GloveboxError("INVALID_INPUT", `${key} is undefined. Give the id, or leave the key out.`);
    }
    const { root, tenant } = this.#core.store;
    const { userId } = scopeOf(named);
    const tenantId = tenant?.id ?? (named.tenantId === undefined ? "" : readTenantId(named.tenantId));
    const expiresAt = expires === undefined ? null : new Date(Date.now() + (await millisecondsOf(expires))).getTime();
    if (Number.isNaN(expiresAt)) throw new GloveboxError("INVALID_INPUT", "expires is too far off. Leave it out.");

    if (tenantId && !tenant) await this.#open.using(tenantId, () => {});
    const { token, ...stored } = await root.write(() => {
      if (!tenantId || root.tenants.find(tenantId)) return root.tokens.add({ role, tenantId, userId, expiresAt });
      throw new GloveboxError("UNAVAILABLE", "This tenant has just been removed.");
    });
    return { ...infoOf(stored), token };
  }

  /** Oldest first, expired ones too. */
  async list(options: NoOptions = {}): Promise<TokenInfo[]> {
    readOptions(NO_OPTIONS, options, "tokens.list()");
    const { root, tenant } = this.#core.store;
    return root.tokens.list(tenant?.id).map(infoOf);
  }

  /** It holds from the next request, in every server on the data folder. */
  async revoke(id: string, options: NoOptions = {}): Promise<void> {
    readOptions(NO_OPTIONS, options, "tokens.revoke()");
    const { root, tenant } = this.#core.store;
    if (typeof id !== "string" || !/^[\da-f]{16}$/.test(id)) {
      // Not quoted, in case it is the token itself.
      throw new GloveboxError("NOT_FOUND", "That is not a token's id. See the ids with: glovebox tokens list");
    }
    if (!(await root.write(() => root.tokens.revoke(id, tenant?.id)))) {
      throw new GloveboxError("NOT_FOUND", `There is no token ${quote(id)}. See them with: glovebox tokens list`);
    }
    await this.#core.registry.announce();
  }
}
