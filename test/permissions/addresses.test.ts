import { lookup } from "node:dns/promises";
import os from "node:os";
import fc from "fast-check";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { fixedAddresses, isPublic, mayReach } from "../../host/authority/addresses.ts";
import { hostOf, listsHost } from "../../host/authority/hosts.ts";
import { folder } from "../support/files.ts";
import { cli, plugin } from "../support/kernel.ts";
import { serve } from "../support/server.ts";
import { echo, fetcher } from "./network-support.ts";

// No test asks a real resolver. Every name leads to loopback, where the test's own server is.
vi.mock("node:dns/promises", () => ({ lookup: vi.fn(async () => [{ address: "127.0.0.1", family: 4 }]) }));
afterEach(() => lookup.mockClear());

const to = (host) => hostOf(new URL(`http://${host}`));

/** Pure: nothing is connected to. */
function reaches(targets, host, resolved) {
  return (fixedAddresses(to(host).host) ?? [resolved]).some((address) => mayReach(targets, to(host), address));
}

const CLOSED = `127.0.0.1 127.1 127.0.0.1. 2130706433 0x7f000001 0x7f.1 0177.0.0.1 ①②⑦.0.0.1 %31%32%37.0.0.1 0 0.0.0.0
  localhost LOCALHOST. a.localhost 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254 100.100.100.200
  168.63.129.16 192.0.0.192 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 [::] [::1] [0:0:0:0:0:0:0:1] [::127.0.0.1]
  [::ffff:127.0.0.1] [::ffff:a9fe:a9fe] [::ffff:0:10.0.0.1] [64:ff9b::10.0.0.1] [64:ff9b:1::1] [2002:7f00:1::] [2001::1]
  [fe80::1] [fec0::1] [fc00::1] [fd00:ec2::254] [ff02::1]`.split(/\s+/);

test.each(CLOSED)("%s is reached only by a grant that names it", (host) => {
  expect(reaches(undefined, host)).toBe(false);
  expect(reaches(["*.localhost", "*.0.0.1", "api.example.com"], host)).toBe(false);
  expect(reaches([to(host).host], host)).toBe(true);
  expect(reaches([`${to(host).host}:81`], host)).toBe(false);
});

test.each(["8.8.8.8", "172.32.0.1", "100.128.0.1", "2606:4700::1111", "64:ff9b::808:808"])(
  "%s is public",
  (address) => {
    expect(reaches(undefined, "api.example.com", address)).toBe(true);
    expect(reaches(["*.example.com"], "api.example.com", address)).toBe(true);
    expect(reaches(["other.example.com"], "api.example.com", address)).toBe(false);
  },
);

test("a public address of this machine's own counts as private", () => {
  const own = ["8.8.4.4", "2606:4700::1001"];
  const interfaces = vi.spyOn(os, "networkInterfaces").mockReturnValue({ eth0: own.map((address) => ({ address })) });
  // So that the interfaces are listed again.
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 60_000 });
  onTestFinished(() => void [interfaces.mockRestore(), vi.useRealTimers()]);
  const spellings = [...own, "2606:4700:0:0:0:0:0:1001", "64:ff9b::808:404", "8.8.8.8"];
  expect(spellings.filter((address) => reaches(undefined, "api.example.com", address))).toEqual(["8.8.8.8"]);
  expect(reaches(["api.example.com", own[0]], "api.example.com", own[0])).toBe(true);
});

test("what is no plain address is not public", () => {
  expect(["", "example.com", "fe80::1%eth0"].filter(isPublic)).toEqual([]);
});

test("no spelling of a private address passes, in a URL or as what a granted name resolves to", () => {
  const ranges = [
    [0x7f, 24],
    [10, 24],
    [0, 24],
    [0xac1, 20],
    [0xc0a8, 16],
    [0xa9fe, 16],
    [0x191, 22],
  ];
  const property = fc.property(fc.constantFrom(...ranges), fc.nat(), ([prefix, bits], rest) => {
    const number = prefix * 2 ** bits + (rest % 2 ** bits);
    const bytes = [24, 16, 8, 0].map((shift) => (number >>> shift) & 255);
    const dotted = bytes.join(".");
    const embedded = ["::ffff:", "::", "64:ff9b::", "::ffff:0:"].map((start) => start + dotted);
    const octal = bytes.map((byte) => `0${byte.toString(8)}`).join(".");
    const inUrls = [dotted, number, `0x${number.toString(16)}`, octal, ...embedded.map((each) => `[${each}]`)];
    expect(inUrls.filter((host) => reaches(undefined, host))).toEqual([]);
    expect([dotted, ...embedded].filter((found) => reaches(["a.example"], "a.example", found))).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test.each([
  ["*.example.com", "a.b.example.com", true],
  ["*.example.com", "example.com", false],
  ["*.example.com", "badexample.com", false],
  ["api.example.com", "API.example.com.:8443", true],
  ["api.example.com", "api.example.com.evil.example", false],
  ["api.example.com", "api.example.com@evil.example", false],
  ["api.example.com:443", "api.example.com", false],
  ["[0:0::1]:80", "[::1]", true],
])("whether %s covers http://%s is %s", (pattern, host, expected) => {
  expect(listsHost([pattern], to(host))).toBe(expected);
});

test("a name that resolves to loopback needs a grant of the address, and the checked address is connected to", async () => {
  const server = await serve(echo);
  const name = `wiki.invalid:${server.port}`;
  const network = [name, server.host];
  const body = `return (await (await fetch("http://${name}")).json()).headers.host;`;
  const withGrants = async (...all) => {
    const grants = all.map((targets) => ({ permission: "network_access", targets }));
    return (await fetcher("isolate", [], body, { manifest: { network }, grants })).call();
  };
  for (const grants of [[undefined], [[name]], [[name], [server.host]]]) {
    const { error } = await withGrants(...grants);
    expect(error).toMatchObject({ code: "PERMISSION_DENIED", message: expect.stringContaining("private address") });
    expect(error.message).not.toContain("127.0.0.1");
  }
  expect(server.requests).toEqual([]);
  lookup.mockClear();
  // Only the guard's look-up knows this name, so a second one could not have led to the server.
  expect((await withGrants(network)).observations.value).toBe(name);
  expect(lookup).toHaveBeenCalledTimes(1);
});

test("a name that is undeclared or ungranted is never looked up", async () => {
  const body = 'return [await outcome(fetch("http://data.a.invalid")), await outcome(fetch("http://b.invalid"))];';
  const { value } = await fetcher("isolate", [], body, { manifest: { network: ["*.a.invalid"] }, grants: [] });
  expect(await value()).toEqual(["PERMISSION_DENIED", "PERMISSION_DENIED"]);
  expect(lookup).not.toHaveBeenCalled();
});

test("neither a bare grant nor safeMode: false opens loopback, and the refusal's command does", async () => {
  const server = await serve(echo);
  const options = { grants: ["network_access"], kernel: { safeMode: false } };
  const { error } = await (
    await fetcher("isolate", [server], `await fetch("http://0x7f.1:${server.port}");`, options)
  ).call();
  expect(error.message).toContain(`glovebox plugins grant acme.net network_access ${server.host}`);
  expect(server.requests).toEqual([]);
});

test("a proxy in the environment is not used", async () => {
  const [server, proxy] = [await serve(echo), await serve(echo)];
  let connections = 0;
  proxy.server.on("connection", () => connections++);
  const more = { permissions: ["network_access"], network: [server.host] };
  const path = plugin("acme.net", { get: `await fetch("${server.url}");` }, more);
  const proxies = ["HTTP_PROXY", "http_proxy", "ALL_PROXY"].map((name) => [name, proxy.url]);
  const env = { ...Object.fromEntries(proxies), NO_PROXY: "", no_proxy: "", NODE_USE_ENV_PROXY: "1" };
  const flags = ["--plugin", path, "--grant", `acme.net=network_access=${server.host}`, "--data-dir", folder()];
  expect((await cli(["call", "get", ...flags], { env })).status).toBe(0);
  expect([server.requests.length, connections]).toEqual([1, 0]);
});
