import { lookup } from "node:dns/promises";
import type { Use } from "../../authority/guard.ts";
import { hostOf, listsHost } from "../../authority/hosts.ts";
import type { CallContext } from "../context.ts";
import { fixedAddresses, mayReach } from "./addresses.ts";
import { secretsFor } from "./secrets.ts";

/** Where the guard lets a request go. */
export interface Route {
  url: URL;
  via: URL[];
  /** The only addresses that it may be connected to. */
  addresses: string[];
  /** For asking the guard again while the bodies flow. */
  use: Use;
}

/** Every decision about where a request may go. */
export async function findRoute(call: CallContext, url: URL, via: URL[]): Promise<Route> {
  const { manifest } = call.plugin;
  const to = hostOf(url);
  const fixed = fixedAddresses(to.host);
  const target = `${to.host}:${to.port}`;
  const reaching = (addresses: string[]): Use["covers"] => {
    return (targets) => addresses.some((address) => mayReach(targets, to, address));
  };
  const named: Use = {
    permission: "network_access",
    action: `reach ${url.host}`,
    target,
    isDeclared: listsHost(manifest.network, to),
    covers: fixed ? reaching(fixed) : (targets) => !targets || listsHost(targets, to),
  };
  // Before the look-up, since a name can carry data to whoever serves it.
  call.check(named);
  const found = fixed ?? (await lookup(to.host, { all: true })).map(({ address }) => address);

  const grants = call.check(named);
  const addresses = found.filter((address) => grants.some(({ targets }) => mayReach(targets, to, address)));
  if (addresses.length === 0) {
    // The address is left out, so that a plugin cannot map the operator's network.
    const obstacle =
      "that name has a private address. If that is intended, list the address under network in the manifest too.\n" +
      `Then grant both with: glovebox plugins grant ${manifest.id} network_access NAME ADDRESS`;
    call.check({ ...named, obstacle });
  }
  return { url, via, addresses, use: { ...named, covers: reaching(addresses) } };
}

/** The guard's last word, at the moment of sending. Gives the headers that carry the request's secrets. */
export function admit(call: CallContext, { url, via, addresses, use }: Route): [string, string][] {
  const { credentials, obstacle } = secretsFor(call.plugin.authority, url, via, addresses);
  call.authorise({ ...use, obstacle });
  return credentials;
}
