import { GloveboxError } from "../../src/errors.ts";
import { limitExceeded } from "../../src/limits.ts";
import { describeFault, findJsonFault, type Json } from "../../src/values/json.ts";
import type { Served } from "../supervisor/index.ts";
import type { CallContext } from "./context.ts";

/** Runs one of the application's own functions for a plugin. Only data goes back, and nothing of what it throws. */
export async function runForPlugin(call: CallContext, label: string, run: () => unknown): Promise<Served> {
  const { limits } = call.environment;
  let text: string | undefined;
  try {
    const value = await run();
    const fault = value === undefined ? undefined : findJsonFault(value, limits.valueDepth);
    if (fault) throw new TypeError(describeFault("its result", fault));
    text = JSON.stringify(value);
  } catch (cause) {
    if (!call.signal.aborted) call.warn(`${label} failed`, cause);
    throw new GloveboxError("UNAVAILABLE", `${label} failed. Only the application can see why.`);
  }
  if (text === undefined) return {};
  if (Buffer.byteLength(text) <= limits.valueBytes) return { value: JSON.parse(text) as Json };
  throw limitExceeded(`The result of ${label} is too large`, limits, "valueBytes");
}
