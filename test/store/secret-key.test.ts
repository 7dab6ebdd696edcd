import { randomBytes } from "node:crypto";
import { afterEach, expect, test, vi } from "vitest";
import { cli, open, plugin } from "../support/kernel.ts";
import { serve } from "../support/server.ts";
import { code, filesHolding, tamper } from "./support.ts";

const [FIRST, SECOND] = [0, 1].map(() => randomBytes(32).toString("base64"));
const SECRET = "Canary-77c1d0";

afterEach(() => vi.unstubAllEnvs());

/** A folder with a plain secret and a key for receipts. `reopen` gives a kernel under another key. */
async function withSecret() {
  const server = await serve((_, response) => response.end());
  const secrets = Object.fromEntries(
    ["key", "other"].map((name) => [name, { hosts: [server.host], header: `X-${name}` }]),
  );
  const manifest = { permissions: ["network_access"], network: [server.host], secrets };
  const path = plugin("acme.net", { get: `await fetch("${server.url}");`, idle: "" }, manifest);
  const plugins = [{ path, grants: [{ permission: "network_access", targets: [server.host] }] }];
  let kernel = await open({ plugins });
  await kernel.secrets.set("acme.net", "key", SECRET);
  await kernel.secrets.set("acme.net", "other", "unused");
  const { dataDir } = kernel;
  return {
    dataDir,
    receiptKey: await kernel.receipts.key(),
    sent: async () => (await kernel.call("get")).error ?? server.requests.at(-1).headers["x-key"],
    async reopen(key) {
      await kernel.close();
      vi.stubEnv("GLOVEBOX_SECRET_KEY", key);
      kernel = await open({ dataDir, plugins });
      return kernel;
    },
  };
}

test("a key encrypts the secrets that were stored before it, and no file keeps them", async () => {
  const folder = await withSecret();
  for (const text of [SECRET, "PRIVATE KEY"]) expect(filesHolding(folder, text)).not.toEqual([]);
  const kernel = await folder.reopen(FIRST);
  expect([await folder.sent(), await kernel.receipts.key()]).toEqual([SECRET, folder.receiptKey]);
  await kernel.secrets.set("acme.net", "key", `${SECRET}-2`);
  expect(await folder.sent()).toBe(`${SECRET}-2`);
  await kernel.close();
  for (const text of [SECRET, "PRIVATE KEY", FIRST]) expect(filesHolding(folder, text)).toEqual([]);
});

test("a missing or wrong key is a clear error, and loses nothing", async () => {
  const folder = await withSecret();
  await folder.reopen(FIRST);
  for (const [key, problem] of [
    [undefined, /GLOVEBOX_SECRET_KEY is not set/],
    [SECOND, /is not their key/],
  ]) {
    const kernel = await folder.reopen(key);
    expect(await folder.sent()).toMatchObject(code("STORE_FAILED", problem));
    await expect(kernel.secrets.set("acme.net", "key", "plain")).rejects.toThrow(problem);
    await expect(kernel.receipts.key()).rejects.toThrow(problem);
    expect(await kernel.secrets.list("acme.net")).toMatchObject([{ isSet: true }, { isSet: true }]);
    expect((await kernel.call("idle")).success).toBe(true);
  }
  await expect(folder.reopen("hunter2")).rejects.toThrow("must be 32 bytes in Base64");
  const kernel = await folder.reopen(FIRST);
  expect([await folder.sent(), await kernel.receipts.key()]).toEqual([SECRET, folder.receiptKey]);
});

test("rotate-key moves every secret to the new key, or with --lost starts afresh", async () => {
  const folder = await withSecret();
  await folder.reopen(FIRST);
  const rotate = (key, old, ...flags) =>
    cli(["secrets", "rotate-key", ...flags, "--data-dir", folder.dataDir], {
      env: { GLOVEBOX_SECRET_KEY: key, GLOVEBOX_OLD_SECRET_KEY: old },
    });
  expect(await rotate(SECOND, SECOND)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("Nothing was changed"),
  });
  expect((await rotate(SECOND, FIRST)).status).toBe(0);
  expect(await folder.sent()).toMatchObject(code("STORE_FAILED", /is not their key/));
  let kernel = await folder.reopen(SECOND);
  expect([await folder.sent(), await kernel.receipts.key()]).toEqual([SECRET, folder.receiptKey]);

  expect((await rotate(FIRST, "", "--lost")).status).toBe(0);
  kernel = await folder.reopen(FIRST);
  expect(await kernel.secrets.list("acme.net")).toMatchObject([{ isSet: false }, { isSet: false }]);
  expect(await kernel.receipts.key()).not.toEqual(folder.receiptKey);
  expect((await kernel.verify()).problems).toEqual([]);
});

test("a lost key erases tenants' secrets too, and keeps those that were set since", async () => {
  vi.stubEnv("GLOVEBOX_SECRET_KEY", FIRST);
  const first = await open({ engine: false });
  const secrets = { key: { hosts: ["example.com"] } };
  const path = plugin("acme.net", { idle: "" }, { permissions: ["network_access"], network: ["example.com"], secrets });
  await first.tenant("red").plugins.install(path);
  await first.tenant("red").secrets.set("acme.net", "key", SECRET);
  await first.close();

  vi.stubEnv("GLOVEBOX_SECRET_KEY", SECOND);
  const kernel = await open({ engine: false, dataDir: first.dataDir });
  const red = kernel.tenant("red");
  await kernel.secrets.rotateKey({ lost: true });
  expect(await red.secrets.list("acme.net")).toMatchObject([{ isSet: false }]);
  await red.secrets.set("acme.net", "key", SECRET);
  await kernel.secrets.rotateKey({ lost: true });
  expect(await red.secrets.list("acme.net")).toMatchObject([{ isSet: true }]);
  expect((await kernel.verify()).problems).toEqual([]);
});

test("an encrypted value that is moved to another secret is not sent", async () => {
  const folder = await withSecret();
  await (await folder.reopen(FIRST)).close();
  tamper(folder, "UPDATE decisions SET value = (SELECT value FROM decisions WHERE name = 'key') WHERE name = 'other'");
  await folder.reopen(FIRST);
  expect(await folder.sent()).toMatchObject(code("STORE_FAILED", /secret other of acme.net is damaged/));
});
