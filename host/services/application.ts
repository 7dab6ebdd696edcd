import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { quote } from "../../src/formats/wording.ts";
import { limitExceeded } from "../../src/limits.ts";
import { describeFault, findJsonFault, type Json } from "../../src/values/json.ts";
import { hasMorePartsThan, PartCounter } from "../../src/values/parts.ts";
import { steadyCopy, stringifyInSteps } from "../store/json-pieces.ts";
import type { Served } from "../supervisor/index.ts";
import type { CallContext, ServiceEnvironment } from "./context.ts";
import { countInSteps, sharingTurns } from "./json.ts";
import { type ServiceGroup, service } from "./service.ts";

const API_CALL = z.object({ name: z.string(), args: z.custom<Json>().optional() });
const HANDLE_CALL = z.object({
  handle: z.enum(["memory", "cache", "router"]),
  name: z.string(),
  args: z.custom<unknown[]>(Array.isArray, "must be a list"),
});

/** `ctx.api`, and the caller's `memory`, `cache` and `router`. Passing one of those is the grant, for that call alone. */
export function create({ api, store }: ServiceEnvironment): ServiceGroup {
  const callApi = service("api.call", API_CALL, ({ call, args: { name, args } }) => {
    const run = api.get(name);
    if (!run) {
      const fix = "The application must pass it in the api option of Kernel.open().";
      throw new GloveboxError("NOT_FOUND", `The application has no function ${quote(name)}. ${fix}`);
    }
    const { userId, sessionId, runId } = call.scope;
    const { manifest, producer } = call.plugin;
    const who = { userId, sessionId, runId, tenantId: store.tenant?.id ?? "", traceId: call.caller.traceId ?? "" };
    const context = { ...who, pluginId: manifest.id, digest: producer.digest, signal: call.signal };
    return runForPlugin(call, `The application's ${quote(name)}`, () => run(args, context));
  });
  const callHandle = service("handle.call", HANDLE_CALL, ({ call, args: { handle, name, args } }) => {
    const run = call.caller.handles?.[handle]?.get(name);
    if (!run) throw new GloveboxError("NOT_FOUND", `The caller passed no ${handle} with a function ${quote(name)}.`);
    return runForPlugin(call, `The caller's ${handle}.${name}`, () => run(...args));
  });
  return { services: [callApi, callHandle] };
}

/** Runs one of the application's own functions for a plugin. Only data goes back, and nothing of what it throws. */
async function runForPlugin(call: CallContext, label: string, run: () => unknown): Promise<Served> {
  const { limits } = call.environment;
  let json: string | undefined;
  try {
    const value = await run();
    if (value === undefined) return {};
    if (!hasMorePartsThan(value, limits.valueParts, limits.valueDepth)) {
      const fault = findJsonFault(value, limits.valueDepth);
      if (fault) throw new TypeError(describeFault("its result", fault));
      const steady = steadyCopy(value);
      // Copying a large value has used up this turn.
      json = await sharingTurns(stringifyInSteps(steady, limits.valueBytes), steady === value);
    }
  } catch (cause) {
    if (!call.signal.aborted) call.warn(`${label} failed`, cause);
    throw new GloveboxError("UNAVAILABLE", `${label} failed. Only the application can see why.`);
  }
  if (json !== undefined && Buffer.byteLength(json) > limits.valueBytes) {
    throw limitExceeded(`The result of ${label} is too large`, limits, "valueBytes");
  }
  const countOf = (text: string) => sharingTurns(countInSteps(new PartCounter(text), limits.valueParts), true);
  if (json === undefined || (await countOf(json)) > limits.valueParts) {
    throw limitExceeded(`The result of ${label} is made of too many parts`, limits, "valueParts");
  }
  return { json };
}
