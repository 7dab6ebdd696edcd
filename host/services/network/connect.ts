import { isIP, type LookupFunction } from "node:net";
import { Pool } from "undici";

/**
 * Connections to one origin, at addresses that the guard has checked. The name is never looked up again, and neither
 * a proxy in the environment nor the application's own dispatcher is used.
 */
export function connectTo(origin: string, addresses: string[], signal: AbortSignal): Pool {
  const all = addresses.map((address) => ({ address, family: isIP(address) }));
  const lookup: LookupFunction = (_name, _options, answer) => process.nextTick(answer, null, all);
  return new Pool(origin, {
    // With `autoSelectFamily`, Node asks `lookup` for the whole list, and tries each address.
    connect: { lookup, autoSelectFamily: true, rejectUnauthorized: true, signal },
    // The call's deadline is the only one.
    headersTimeout: 0,
    bodyTimeout: 0,
    keepAliveMaxTimeout: 4_000,
  });
}
