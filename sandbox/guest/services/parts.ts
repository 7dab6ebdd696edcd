import type { CallFacts } from "../../../src/protocol/payloads.ts";
import type { GuestCall } from "../call.ts";

/** How each named part of `ctx` is made for a call. A part is made when it is first used. */
export type ContextParts<Parts> = { [Name in keyof Parts]-?: (call: GuestCall, facts: CallFacts) => Parts[Name] };
