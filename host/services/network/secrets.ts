import type { Authority } from "../../authority/authority.ts";
import { hostOf, listsHost } from "../../authority/hosts.ts";
import { isLoopback } from "./addresses.ts";

type Keeper = Pick<Authority, "manifest" | "secret">;

/** The headers that carry secrets to this URL, or why the request cannot be made. `addresses` passed the guard. */
export function secretsFor(
  keeper: Keeper,
  url: URL,
  via: URL[],
  addresses: string[],
): { credentials: [string, string][]; obstacle?: string } {
  const { id, secrets } = keeper.manifest;
  const credentials: [string, string][] = [];
  const refuse = (obstacle: string) => ({ credentials: [], obstacle });
  for (const [name, { hosts, header, prefix }] of Object.entries(secrets)) {
    // Another host must not be able to spend the secret by redirecting to its owner.
    if (![...via, url].every((each) => listsHost(hosts, hostOf(each)))) continue;
    if (url.protocol !== "https:" && !addresses.every(isLoopback)) {
      return refuse(`requests to it carry the secret ${name}, so they must use https.`);
    }
    const value = keeper.secret(name);
    if (value === undefined) {
      return refuse(`its secret ${name} is not set.\nSet it with: glovebox secrets set ${id} ${name}`);
    }
    credentials.push([header.toLowerCase(), prefix + value]);
  }
  return { credentials };
}

/** All of them, whatever the host: one server may pass a secret to another, which hands it back. */
export function secretValues(keeper: Keeper): string[] {
  return Object.keys(keeper.manifest.secrets).flatMap((name) => keeper.secret(name) ?? []);
}
