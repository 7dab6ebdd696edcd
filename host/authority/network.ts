// What a request to a granted host must still pass: its addresses, and the rules for the secrets that it carries.
import { lookup } from "node:dns/promises";
import { fixedAddresses, isLoopback, mayReach } from "./addresses.ts";
import type { Authority } from "./authority.ts";
import { hostOf, listsHost } from "./hosts.ts";
import type { Permit } from "./permissions.ts";

type SecretSource = Pick<Authority, "manifest" | "secret">;

export interface Route {
  /** The only addresses that the request may be connected to. */
  addresses: string[];
  /** Covers the host at those addresses. */
  permit: Permit<"network_access">;
}

/** Looks the host up, and keeps the addresses that a grant covers. */
export async function findRoute(permit: Route["permit"], { manifest }: Authority, url: URL): Promise<Route> {
  const to = hostOf(url);
  const found = fixedAddresses(to.host) ?? (await lookup(to.host, { all: true })).map(({ address }) => address);
  const grants = permit.check();
  const addresses = found.filter((address) => grants.some(({ targets }) => mayReach(targets, to, address)));
  if (addresses.length === 0) {
    // The address is left out, so that a plugin cannot map the operator's network.
    permit.check(
      "that name has a private address. If that is intended, list the address under network in the manifest too.\n" +
        `Then grant both with: glovebox plugins grant ${manifest.id} network_access NAME ADDRESS`,
    );
  }
  return { addresses, permit: permit.narrowed((targets) => addresses.some((each) => mayReach(targets, to, each))) };
}

/** The headers that carry secrets to this URL, or why the request cannot be made. `via` redirected to it. */
export function secretsFor(
  source: SecretSource,
  url: URL,
  via: URL[],
  addresses: string[],
): { credentials: [string, string][]; obstacle?: string } {
  const { id, secrets } = source.manifest;
  const credentials: [string, string][] = [];
  const refuse = (obstacle: string) => ({ credentials: [], obstacle });
  for (const [name, { hosts, header, prefix }] of Object.entries(secrets)) {
    // Another host must not be able to spend the secret by redirecting to its owner.
    if (![...via, url].every((each) => listsHost(hosts, hostOf(each)))) continue;
    if (url.protocol !== "https:" && !addresses.every(isLoopback)) {
      return refuse(`requests to it carry the secret ${name}, so they must use https.`);
    }
    const value = source.secret(name);
    if (value === undefined) {
      return refuse(`its secret ${name} is not set.\nSet it with: glovebox secrets set ${id} ${name}`);
    }
    credentials.push([header.toLowerCase(), prefix + value]);
  }
  return { credentials };
}

/** All of them, whatever the host: one server may pass a secret to another, which hands it back. */
export function secretValues(source: SecretSource): string[] {
  return Object.keys(source.manifest.secrets).flatMap((name) => source.secret(name) ?? []);
}
