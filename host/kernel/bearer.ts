// What a token lets its bearer do. The HTTP front asks here, and decides nothing itself.
import { GloveboxError } from "../../src/errors.ts";
import { listOf } from "../../src/formats/wording.ts";
import type { CallResult } from "../../src/values/result.ts";
import { namedScope, type Who, whoOf } from "../../src/values/scope.ts";
import type { Grant } from "../authority/grants.ts";
import { localReach } from "../authority/tenancy.ts";
import type { CallOptions } from "../calls/options.ts";
import type { Route } from "../registry/plugin.ts";
import type { Catalogue } from "../registry/registry.ts";
import type { Role, StoredToken } from "../store/tokens.ts";
import type { Core } from "./core.ts";
import { type EnabledPlugin, type EnableOptions, enable } from "./enabling.ts";
import { Kernel } from "./kernel.ts";
import type { PluginDetails } from "./showing.ts";
import type { DigestOption, PluginAuthority, VersionOption } from "./subject.ts";

export type Right = "call" | "manage" | "score";

const RIGHTS: Record<Role, Right[]> = { caller: ["call"], admin: ["call", "manage"], scorer: ["score"] };

export const rolesWith = (right: Right): Role[] =>
  (Object.keys(RIGHTS) as Role[]).filter((role) => RIGHTS[role].includes(right));

/** The token is missing, wrong, revoked or expired. Nobody is told which. */
export class UnknownToken extends GloveboxError {
  constructor() {
    super("PERMISSION_DENIED", "The token is missing or wrong. Send the header Authorization: Bearer TOKEN.");
  }
}

export interface Called {
  result: CallResult;
  /** The kernel turned it away, so no plugin ran. */
  isRefused: boolean;
}

const denied = (problem: string) => new GloveboxError("PERMISSION_DENIED", problem);

export function requireToken(kernel: Kernel, secret: string, read: "current" | "recent" = "recent"): StoredToken {
  const found = Kernel.coreOf(kernel).store.tokens.find(secret, read);
  if (found) return found;
  throw new UnknownToken();
}

/** Runs `work` for the token's bearer, if its role has the right. The token's tenant stays open meanwhile. */
export async function asBearer<T>(
  kernel: Kernel,
  secret: string,
  right: Right,
  work: (bearer: Bearer) => T | Promise<T>,
): Promise<T> {
  const token = requireToken(kernel, secret);
  if (!RIGHTS[token.role].includes(right)) {
    throw denied(`This token's role is ${token.role}, and this request needs ${rolesWith(right).join(" or ")}.`);
  }
  if (!token.tenantId) return work(new Bearer(token, kernel, Kernel.coreOf(kernel)));
  // Opening a tenant makes it, so a request that overlaps its removal would otherwise bring it back.
  const stillHolds = () => void requireToken(kernel, secret, "current");
  return kernel.openTenants.using(token.tenantId, (own, core) => work(new Bearer(token, own, core)), stillHolds);
}

export class Bearer {
  readonly token: StoredToken;
  /** Of the token's tenant. Give it bytes and never a path, and no scope but one from `who`. */
  readonly kernel: Kernel;
  readonly #core: Core;

  constructor(token: StoredToken, kernel: Kernel, core: Core) {
    this.token = token;
    this.kernel = kernel;
    this.#core = core;
  }

  /** The scope of a request that names this user and session. It is never a run. */
  who(userId: string | undefined, sessionId?: string): Pick<Who, "userId" | "sessionId"> {
    const own = this.token.userId || undefined;
    if (own && userId !== undefined && userId !== own) throw denied("This token cannot act for another user.");
    return whoOf(own ?? userId, sessionId);
  }

  async call(name: string, inputs: unknown, options: CallOptions): Promise<Called> {
    const { registry, calls } = this.#core;
    const catalogue: Catalogue = {
      resolve: (capability, now) => this.#requireCallable(registry.resolve(capability, now)),
      plugin: (id) => registry.plugin(id),
      callees: registry,
    };
    let isRefused = false;
    const result = await calls.call(catalogue, name, inputs, options, { onRefused: () => (isRefused = true) });
    return { result, isRefused };
  }

  /** Stores the file for the token's user, and makes an attempt with it. */
  async attempt(
    id: string,
    file: { name: string | undefined; content: AsyncIterable<Uint8Array> },
    options: Pick<CallOptions, "signal" | "traceparent">,
  ): Promise<Called> {
    const who = this.#entrant();
    const { evaluator, artifactInputs } = await this.kernel.evaluations.show(id);
    const [input] = artifactInputs;
    if (input === undefined || artifactInputs.length > 1) {
      const fix = `Store each file as an artifact, and call ${evaluator} with evaluation_id`;
      throw new GloveboxError("INVALID_INPUT", `${id} takes ${listOf(artifactInputs) || "no file"}. ${fix}.`);
    }
    // Or a user with no attempts left could go on storing files.
    this.#core.store.attempts.requireRoom({ id }, namedScope(who));
    const stored = await this.kernel.artifacts.put({ name: file.name ?? input, content: file.content }, who);
    return this.call(evaluator, { evaluation_id: id }, { ...options, ...who, artifacts: { [input]: stored.id } });
  }

  /** With or without a tenant, no token opens the server's own folders or network. */
  async grant(id: string, grant: Grant, code: VersionOption & DigestOption): Promise<PluginAuthority> {
    const reach = localReach(grant);
    if (reach) throw denied(`A token cannot grant ${reach}.`);
    const { permission, targets, ...grantee } = grant;
    return this.kernel.plugins.grant(id, permission, targets, { ...grantee, ...code });
  }

  /** Nor does uploaded code inherit what a token could not have given it. */
  async enable(id: string, options: EnableOptions): Promise<EnabledPlugin> {
    return enable(this.#core, id, options, ({ inheritance, subject }) => {
      if (!inheritance) return;
      const { trusted, unjailed, grants } = subject.inherited;
      if (!trusted && !unjailed && !(grants as Grant[]).some(localReach)) return;
      const problem = `${id} is trusted, unjailed, or granted a folder or a private address`;
      throw denied(`${problem}, and only the operator can pass that on to new code.`);
    });
  }

  /** Without a wrapped server's command line and variables, where the operator may have put a key. */
  async show(id: string): Promise<PluginDetails> {
    const shown = await this.kernel.plugins.show(id);
    for (const version of [shown, shown.pending]) delete version?.manifest.server;
    return shown;
  }

  #requireCallable(route: Route): Route {
    if (route.kind === "evaluation") this.#entrant();
    else if (route.kind !== "plain" || route.plugin.manifest.type === "reasoner") {
      throw denied(
        `${route.capability.id} belongs to an executor or a reasoner, or makes hidden answers. No token can call it.`,
      );
    }
    return route;
  }

  /** Attempts are counted for each user, so one who could name any user would have no limit. */
  #entrant(): { userId: string } {
    const { userId } = this.token;
    if (userId) return { userId };
    throw denied("Only a token that has a user can make an attempt. Create one with --user.");
  }
}
