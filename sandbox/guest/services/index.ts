import type { CallFacts } from "../../../src/protocol/payloads.ts";
import type { Handle, OutsideContext } from "../../../src/sdk/outside.ts";
import type { StorageContext } from "../../../src/sdk/storage.ts";
import type { GuestCall } from "../call.ts";
import { databaseFor, vectorsFor } from "./database.ts";
import { execFor } from "./exec.ts";
import { fetchThroughKernel } from "./fetch.ts";
import { Carrier } from "./fetch-carrier.ts";
import { filesFor } from "./files.ts";

/** How each named part of `ctx` is made for a call. A part is made when it is first used. */
export type ContextParts<Parts> = { [Name in keyof Parts]-?: (call: GuestCall, facts: CallFacts) => Parts[Name] };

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

export const SERVICES: ContextParts<StorageContext & OutsideContext> = {
  files: filesFor,
  exec: execFor,
  db: databaseFor,
  vectors: vectorsFor,
  api: (call) => (name, args) => call.ask("api.call", { name, args }),
  call: (call) => (capability, inputs, options) => call.ask("plugin.call", { ...options, capability, inputs }),
  fetch: (call) => async (input, init) => fetchThroughKernel(new Carrier(call), new Request(input, init)),
  llm: (call) => ({ complete: (request) => call.ask("llm.complete", request) }),
  memory: standIn("memory"),
  cache: standIn("cache"),
  router: standIn("router"),
};
