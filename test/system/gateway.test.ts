// Clients from Debian and npm behind the gateway, with no option set.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { installIfStale } from "../../scripts/install.mjs";
import { pythonClient, serveTls } from "../gateway/support.ts";
import { echo, fetcher } from "../permissions/network-support.ts";
import { serverFolder, wrapped } from "../servers/support.ts";
import { ROOT } from "../support/files.ts";
import { serve } from "../support/server.ts";

const servers = async () => [await serve(echo), await serveTls(echo), await serve(echo)];

test("requests works in a Python plugin", async () => {
  const [plain, secure, other] = await servers();
  const options = { python: "/usr/bin/python3" };
  const { run } = await pythonClient([plain, secure, other], { dependencies: ["pypi:requests"] }, options);
  const post = ({ url }) => run(`import requests\nresult = requests.post("${url}", data="x" * 300_000).json()["body"]`);
  for (const server of [plain, secure]) expect(await post(server)).toBe("x".repeat(300_000));
  await expect(post(other)).rejects.toThrow(`network_access ${other.host}`);
  expect(other.requests).toEqual([]);
});

test("curl works in a program", async () => {
  const [plain, secure, other] = await servers();
  const body = `const all = [];
    for (const url of [a, b, "${other.url}"]) all.push((await ctx.exec("curl", ["-d", "sent", url])).stdout);
    return all;`;
  const network = [plain.host, secure.host, other.host];
  const { value } = await fetcher("isolate", [plain, secure], body, {
    manifest: { permissions: ["network_access", "system_call"], programs: ["curl"], network },
    grants: [{ permission: "system_call" }, { permission: "network_access", targets: network.slice(0, 2) }],
  });
  const sent = expect.stringContaining('"body":"sent"');
  expect(await value()).toEqual([sent, sent, expect.stringContaining(`network_access ${other.host}`)]);
  expect(other.requests).toEqual([]);
});

test("axios works in a wrapped server", { timeout: 600_000 }, async () => {
  const [plain, secure, other] = await servers();
  const installed = join(ROOT, "node_modules/.cache/glovebox/gateway");
  cpSync(join(ROOT, "test/system/clients"), installed, { recursive: true });
  installIfStale(installed);
  const dir = serverFolder();
  cpSync(join(installed, "node_modules"), join(dir, "node_modules"), { recursive: true });
  const { run } = await wrapped({ hosts: [plain.host, secure.host] }, { dir });
  const post = ({ url }) =>
    run(`const { default: axios } = await import("axios");
      return axios.post("${url}/x", "sent").then(({ data }) => data, (error) => error.response?.data ?? error.message)`);
  for (const server of [plain, secure]) expect(await post(server)).toMatchObject({ url: "/x", body: "sent" });
  expect(await post(other)).toContain(`network_access ${other.host}`);
});
