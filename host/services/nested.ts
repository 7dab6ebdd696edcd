import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { type ServiceGroup, service, tableOf } from "./service.ts";

const MAX_ARTIFACTS = 1_000;

const CALL = z.strictObject({
  capability: z.string().max(256),
  inputs: z.unknown().optional(),
  artifacts: tableOf(z.string(), MAX_ARTIFACTS).optional(),
});

/** `ctx.call`. The pipeline lies above the services, so it hands each call the way back into itself. */
export function create(): ServiceGroup {
  const nested = service("plugin.call", CALL, async ({ call, args }) => {
    if (call.caller.callNested) return { value: await call.caller.callNested(call, args) };
    throw new GloveboxError("PERMISSION_DENIED", "ctx.call works only in a capability's execute().");
  });
  return { services: [nested] };
}
