// Popular HTTP clients, through the kernel's fetch.
import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect } from "vitest";
import { installIfStale } from "../../scripts/install.mjs";
import { echo } from "../permissions/network-support.ts";
import { ROOT } from "../support/files.ts";
import { open, plugin } from "../support/kernel.ts";
import { RUNTIMES, testIn } from "../support/permissions.ts";
import { serve } from "../support/server.ts";

// The bundler reads none of Glovebox's own files but those in node_modules.
const INSTALLED = join(ROOT, "node_modules/.cache/glovebox/clients");

beforeAll(() => {
  cpSync(join(ROOT, "test/system/clients"), INSTALLED, { recursive: true });
  installIfStale(INSTALLED);
}, 600_000);

async function run(runtime, top, body) {
  let busy = 1;
  const server = await serve((request, response) => {
    if (request.url === "/missing") response.writeHead(404).end();
    else if (request.url === "/busy" && busy-- > 0) response.writeHead(503).end();
    else if (request.url !== "/silent") return echo(request, response);
  });
  const more = {
    runtime,
    top: `${top}\nconst url = "${server.url}";`,
    permissions: ["network_access"],
    network: [server.host],
  };
  const path = plugin("acme.client", { run: body }, more);
  symlinkSync(join(INSTALLED, "node_modules"), join(path, "node_modules"));
  const kernel = await open({
    plugins: [{ path, grants: [{ permission: "network_access", targets: [server.host] }] }],
  });
  const { error, observations } = await kernel.call("run");
  expect(error).toBeUndefined();
  return observations;
}

describe.each(RUNTIMES)("in the %s runtime", (runtime) => {
  const posted = { method: "POST", url: "/?q=1", body: '{"a":"é"}' };

  testIn(runtime)("axios posts, reports a status and times out", async () => {
    const got = await run(
      runtime,
      'import axios from "axios";',
      `const client = axios.create();
      return { observations: {
        posted: (await client.post(url, { a: "é" }, { params: { q: 1 } })).data,
        missing: await client.get(url + "/missing").catch((error) => error.response.status),
        silent: await client.get(url + "/silent", { timeout: 100 }).catch((error) => error.message),
      } };`,
    );
    expect(got).toMatchObject({ posted, missing: 404, silent: expect.stringContaining("timeout") });
  });

  testIn(runtime)("ky posts, retries, reports a status and times out", async () => {
    const got = await run(
      runtime,
      'import ky from "ky";',
      `return { observations: {
      posted: await ky.post(url, { json: { a: "é" }, searchParams: { q: 1 } }).json(),
      retried: (await ky.put(url + "/busy", { body: "again" }).json()).body,
      missing: await ky(url + "/missing").catch((error) => error.response.status),
      silent: await ky(url + "/silent", { timeout: 100 }).catch((error) => error.name),
    } };`,
    );
    expect(got).toMatchObject({ posted, retried: "again", missing: 404, silent: "TimeoutError" });
  });
});
