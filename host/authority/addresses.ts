// Which addresses a grant lets a plugin reach. Nothing here asks the network.
import os from "node:os";
import ipaddr from "ipaddr.js";
import { type HostPattern, isAddress, listsHost, parseHostPattern } from "./hosts.ts";

const GLOBAL_IPV6 = ipaddr.IPv6.parseCIDR("2000::/3");
const NAT64 = ipaddr.IPv6.parseCIDR("64:ff9b::/96");
/** Azure serves each machine's own configuration at this address, which lies in a public range. */
const AZURE_HOST = "168.63.129.16";
/** Listing the interfaces is too slow for each request. */
const OWN_FOR_MS = 1000;

let own = { addresses: new Set<string>(), readAt: 0 };

/** A connection to one of these passes no outer firewall, so it reaches much of what loopback does. */
function ownAddresses(): Set<string> {
  if (Math.abs(Date.now() - own.readAt) > OWN_FOR_MS) {
    const all = Object.values(os.networkInterfaces()).flatMap((each) => each ?? []);
    own = { addresses: new Set(all.map(({ address }) => ipaddr.parse(address).toString())), readAt: Date.now() };
  }
  return own.addresses;
}

export function isPublic(address: string): boolean {
  if (!ipaddr.isValid(address)) return false;
  const parsed = ipaddr.parse(address);
  if (ownAddresses().has(parsed.toString())) return false;
  if (parsed instanceof ipaddr.IPv4) return parsed.range() === "unicast" && parsed.toString() !== AZURE_HOST;
  // On a network with only IPv6, every IPv4 host appears under this prefix.
  if (parsed.match(NAT64)) return isPublic(parsed.toByteArray().slice(-4).join("."));
  return parsed.match(GLOBAL_IPV6) && parsed.range() === "unicast";
}

export function isLoopback(address: string): boolean {
  return ipaddr.isValid(address) && ipaddr.process(address).range() === "loopback";
}

/** The addresses of a host that needs no look-up. No resolver is asked what `localhost` means. */
export function fixedAddresses(host: string): string[] | undefined {
  if (isAddress(host)) return [host.replace(/^\[|\]$/g, "")];
  return /(^|\.)localhost$/.test(host) ? ["127.0.0.1", "::1"] : undefined;
}

/** Whether one grant takes in this host at this address. `targets` are the grant's. */
export function mayReach(targets: string[] | undefined, to: HostPattern, address: string): boolean {
  if (targets && !listsHost(targets, to)) return false;
  if (isPublic(address)) return true;
  // Whoever owns a name chooses its address, so granting a name never opens a private one.
  const literal = parseHostPattern(address.includes(":") ? `[${address}]` : address).host;
  const names = fixedAddresses(to.host)?.includes(address) ? [literal, to.host] : [literal];
  const exact = targets?.filter((target) => !target.startsWith("*")) ?? [];
  return names.some((host) => listsHost(exact, { host, port: to.port }));
}
