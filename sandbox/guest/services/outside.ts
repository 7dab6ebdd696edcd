import type { CallFacts } from "../../../src/protocol/payloads.ts";
import type { Handle, OutsideContext } from "../../../src/sdk/outside.ts";
import type { GuestCall } from "../call.ts";
import { fetchThroughKernel } from "./fetch.ts";
import { Carrier } from "./fetch-carrier.ts";
import type { ContextParts } from "./parts.ts";

function standIn(handle: string): (call: GuestCall, facts: CallFacts) => Handle | undefined {
  return (call, facts) => {
    const names = facts.handles?.[handle];
    const invoke = (name: string, args: unknown[]) => {
      // JSON has no `undefined`, and an optional argument left out means the same.
      const given = args.slice(0, args.findLastIndex((arg) => arg !== undefined) + 1);
      return call.ask("handle.call", { handle, name, args: given });
    };
    return (
      names && (Object.fromEntries(names.map((name) => [name, (...args: unknown[]) => invoke(name, args)])) as Handle)
    );
  };
}

export const OUTSIDE: ContextParts<OutsideContext> = {
  api: (call) => (name, args) => call.ask("api.call", { name, args }),
  fetch: (call) => async (input, init) => fetchThroughKernel(new Carrier(call), new Request(input, init)),
  llm: (call) => ({ complete: (request) => call.ask("llm.complete", request) }),
  memory: standIn("memory"),
  cache: standIn("cache"),
  router: standIn("router"),
};
