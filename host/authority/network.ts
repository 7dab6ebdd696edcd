// What a request to a granted host must still pass: its addresses, and the rules for the secrets that it carries.
import { lookup } from "node:dns/promises";
import { quote } from "../../src/formats/wording.ts";
import { sha256 } from "../store/part.ts";
import { fixedAddresses, isLoopback, mayReach } from "./addresses.ts";
import type { Authority } from "./authority.ts";
import { hostOf, listsHost } from "./hosts.ts";
import type { Asker, Permit } from "./permissions.ts";

type SecretSource = Pick<Authority, "manifest" | "secret">;

export interface Route {
  /** The only addresses that the request may be connected to. */
  addresses: string[];
  /** Covers the host at those addresses. */
  permit: Permit<"network_access">;
}

/** Looks the host up, and keeps the addresses that a grant covers. `asker` is for a request that outlasts its call. */
export async function findRoute(
  given: Route["permit"],
  { manifest }: Authority,
  url: URL,
  asker?: () => Asker,
): Promise<Route> {
  const to = hostOf(url);
  const found = fixedAddresses(to.host) ?? (await lookup(to.host, { all: true })).map(({ address }) => address);
  const permit = asker ? given.carriedBy(asker()) : given;
  const grants = permit.check();
  const addresses = found.filter((address) => grants.some(({ targets }) => mayReach(targets, to, address)));
  if (addresses.length === 0) {
    // The address is left out, so that a plugin cannot map the operator's network.
    permit.check(
      `that name has a private address.${manifest.server ? "" : " If that is intended, list the address under network in the manifest too."}\n` +
        `${manifest.server ? "If that is intended," : "Then"} grant both with: glovebox plugins grant ${manifest.id} network_access NAME ADDRESS`,
    );
  }
  return { addresses, permit: permit.narrowed((targets) => addresses.some((each) => mayReach(targets, to, each))) };
}

/** A secret's value may be long, so a placeholder cannot be repeated at will. */
const MAX_SWAPS = 8;
/** A server may take any other header for an address, a file's name or a text to store. */
const FOR_CREDENTIALS =
  /auth|key|token|secret|passw|credential|session|cookie|jwt|licen[cs]e|(app|application|client|account)-?id|^sec-websocket-protocol$/;

/** What stands for each secret that code wants in a variable. It tells nothing, and never changes. */
export function placeholdersOf({ id, secrets }: SecretSource["manifest"]): Record<string, string> {
  return Object.fromEntries(
    Object.entries(secrets).flatMap(([name, { header }]) => (header ? [] : [[name, placeholder(id, name)]])),
  );
}

function placeholder(id: string, name: string): string {
  return `glovebox_placeholder_${sha256(`${id} ${name}`).slice(0, 24)}`;
}

export interface Secrets {
  /** Headers to set. */
  credentials: [string, string][];
  /** Other forms that the kernel has given to secrets in them, which a server may echo. */
  disguises: string[];
  /** Why the request cannot be made. */
  obstacle?: string;
}

/** The headers that carry secrets to this URL, which `via` redirected to. No secret enters an address or a body. */
export function secretsFor(
  source: SecretSource,
  url: URL,
  via: URL[],
  addresses: string[],
  given: ReadonlyMap<string, string> = new Map(),
): Secrets {
  const { id, secrets } = source.manifest;
  const credentials = new Map<string, string>();
  const disguises: string[] = [];
  const refuse = (obstacle: string) => ({ credentials: [], disguises, obstacle });
  for (const [name, { hosts, header, prefix }] of Object.entries(secrets)) {
    // Another host must not be able to spend the secret by redirecting to its owner.
    if (![...via, url].every((each) => listsHost(hosts, hostOf(each)))) continue;
    const mark = placeholder(id, name);
    const marked = !header
      ? [...new Map([...given, ...credentials])].filter(([, text]) => (loginIn(text) ?? text).includes(mark))
      : [];
    if (!header && marked.length === 0) continue;
    const [stray] = marked.find(([each]) => !FOR_CREDENTIALS.test(each)) ?? [];
    if (stray !== undefined) {
      const rule = "goes only into headers for credentials, such as Authorization or X-Api-Key";
      return refuse(`its secret ${name} ${rule}, and not into ${quote(stray)}.`);
    }
    if (url.protocol !== "https:" && !addresses.every(isLoopback)) {
      return refuse(`requests to it carry the secret ${name}, so they must use https.`);
    }
    const value = source.secret(name);
    if (value === undefined) {
      return refuse(`its secret ${name} is not set.\nSet it with: glovebox secrets set ${id} ${name}`);
    }
    if (header) credentials.set(header.toLowerCase(), prefix + value);
    for (const [each, text] of marked.slice(0, MAX_SWAPS)) {
      const login = loginIn(text);
      const swapped = (login ?? text).replace(mark, () => value);
      if (login) disguises.push(btoa(swapped));
      credentials.set(each, login ? `Basic ${btoa(swapped)}` : swapped);
    }
  }
  return { credentials: [...credentials], disguises };
}

/** The user and password of HTTP's Basic scheme, one of which is often an API key. */
function loginIn(header: string): string | undefined {
  const [, encoded] = /^basic +([\w+/=]{1,4096})$/i.exec(header) ?? [];
  return encoded && Buffer.from(encoded, "base64").toString("latin1");
}

/** The letters that a value alone decides in a longer Base64 text, for each of the three places where it can begin. */
function inBase64(value: string): string[] {
  const cores = [0, 1, 2].map((before) =>
    btoa(" ".repeat(before) + value).slice(Math.ceil((before * 4) / 3), Math.floor(((before + value.length) * 4) / 3)),
  );
  // A short one would be found everywhere.
  return cores.filter(({ length }) => length >= 8);
}

/** All of them, whatever the host: one server may pass a secret to another, which hands it back. */
export function secretValues(source: SecretSource): string[] {
  return Object.entries(source.manifest.secrets).flatMap(([name, { header }]) => {
    const value = source.secret(name);
    // A server may have kept a login from an earlier request.
    return value === undefined ? [] : [value, ...(header ? [] : inBase64(value))];
  });
}
