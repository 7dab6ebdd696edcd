// The routes for admin tokens. Whatever the library would take as a path comes here only as bytes.
import * as z from "zod";
import { optionalText } from "../../src/formats/options.ts";
import { PERMISSIONS } from "../../src/metadata/enums.ts";
import { whoOf } from "../../src/values/scope.ts";
import { type Asked, type Route, route, SCOPE } from "./route.ts";

const right = "manage";
const CODE = { version: optionalText, digest: optionalText };
const COUNT = z.string().regex(/^\d+$/, "must be a whole number.").transform(Number).optional();
const GRANT = { permission: z.enum(PERMISSIONS), targets: z.array(z.string()).optional(), ...SCOPE };

/** Why a plugin did not load is an error's message too. */
function censored<Value extends object>({ service: { censor } }: Asked, value: Value): Value {
  const { problem, failure, pending } = value as { problem?: string; failure?: string; pending?: { failure?: string } };
  return {
    ...value,
    ...(problem && { problem: censor.text(problem) }),
    ...(failure && { failure: censor.text(failure) }),
    ...(pending?.failure && { pending: { ...pending, failure: censor.text(pending.failure) } }),
  };
}

export const MANAGING: Route[] = [
  route(
    "POST /v1/plugins",
    { summary: "Install a ZIP, which then waits for enable", right, takes: "application/zip" },
    async (asked) => censored(asked, await asked.bearer.kernel.plugins.install(await asked.exchange.bytes("zipBytes"))),
  ),
  route("GET /v1/plugins", { summary: "List plugins", right }, async (asked) =>
    (await asked.bearer.kernel.plugins.list()).map((plugin) => censored(asked, plugin)),
  ),
  route("GET /v1/plugins/:id", { summary: "Show what a plugin asks for, and has", right }, async (asked) =>
    censored(asked, await asked.bearer.show(asked.params.id)),
  ),
  route("DELETE /v1/plugins/:id", { summary: "Erase a plugin, with its data", right }, ({ bearer, params }) =>
    bearer.kernel.plugins.remove(params.id),
  ),

  route(
    "POST /v1/plugins/:id/enable",
    { summary: "Let the waiting version serve", right, body: { keep_authority: z.boolean().optional(), ...CODE } },
    ({ bearer, params, body: { keep_authority: keepAuthority, ...code } }) =>
      bearer.enable(params.id, { keepAuthority, ...code }),
  ),
  route("POST /v1/plugins/:id/disable", { summary: "Stop serving a plugin", right, body: {} }, ({ bearer, params }) =>
    bearer.kernel.plugins.disable(params.id),
  ),
  route(
    "POST /v1/plugins/:id/discard",
    { summary: "Drop the waiting version", right, body: { digest: optionalText } },
    ({ bearer, params, body }) => bearer.kernel.plugins.discard(params.id, body),
  ),
  route(
    "POST /v1/plugins/:id/rollback",
    { summary: "Go back to the version that served before", right, body: { digest: optionalText } },
    ({ bearer, params, body }) => bearer.kernel.plugins.rollback(params.id, body),
  ),

  route(
    "POST /v1/plugins/:id/grant",
    { summary: "Grant a permission", right, body: { ...GRANT, ...CODE } },
    ({ bearer, params, body: { permission, targets, user_id, session_id, ...code } }) =>
      bearer.grant(params.id, { permission, targets, ...whoOf(user_id, session_id) }, code),
  ),
  route(
    "POST /v1/plugins/:id/revoke",
    { summary: "End a permission's grants", right, body: { ...GRANT, exactly: z.boolean().optional() } },
    ({ bearer, params, body: { permission, user_id, session_id, ...only } }) =>
      bearer.kernel.plugins.revoke(params.id, permission, { ...only, ...whoOf(user_id, session_id) }),
  ),
  route(
    "PUT /v1/plugins/:id/resources/:name",
    { summary: "Supply the body as a resource", right, takes: "application/octet-stream" },
    ({ bearer, exchange, params }) => bearer.kernel.plugins.supply(params.id, params.name, exchange.chunks()),
  ),

  route(
    "GET /v1/plugins/:id/secrets",
    { summary: "List a plugin's secrets, without their values", right, query: { version: optionalText } },
    ({ bearer, params, query }) => bearer.kernel.secrets.list(params.id, query),
  ),
  route(
    "PUT /v1/plugins/:id/secrets/:name",
    { summary: "Set a secret", right, body: { value: z.string(), ...CODE } },
    ({ bearer, params, body: { value, ...code } }) => bearer.kernel.secrets.set(params.id, params.name, value, code),
  ),
  route("DELETE /v1/plugins/:id/secrets/:name", { summary: "Remove a secret", right }, ({ bearer, params }) =>
    bearer.kernel.secrets.remove(params.id, params.name),
  ),

  route(
    "GET /v1/usage",
    { summary: "What the tenant has used, in all and by plugin", right, query: { since: optionalText } },
    ({ bearer, query }) => bearer.kernel.usage(query),
  ),
  route(
    "GET /v1/logs",
    {
      summary: "Recent logs and failures, newest first",
      right,
      query: { plugin_id: optionalText, cursor: COUNT, limit: COUNT },
    },
    async ({ bearer, service, query: { plugin_id: pluginId, ...range } }) => {
      const { items, next } = await bearer.kernel.logs({ pluginId, ...range });
      return { items: items.map((entry) => ({ ...entry, message: service.censor.logged(entry) })), next };
    },
  ),
];
