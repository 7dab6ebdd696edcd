import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { challenge, LABELS, raw, served, zip } from "../http/support.ts";
import { folder, ROOT, writeFiles } from "../support/files.ts";
import { open } from "../support/kernel.ts";
import { ID, notebook } from "../tenants/support.ts";

// With no proxy variables, so that all goes straight to loopback.
const run = async (program, args, { env, cwd } = {}) =>
  (await promisify(execFile)(program, args, { cwd, env: { PATH: process.env.PATH, ...env } })).stdout;

async function shard(tenantId) {
  const kernel = await open();
  await challenge(kernel.tenant(tenantId));
  const { token } = await kernel.tokens.create({ role: "admin", tenantId, userId: "ada" });
  await kernel.close();
  return { tenantId, token, ...(await served(kernel.dataDir)) };
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

test("a Python client with only its standard library installs a plugin, calls it, and submits to a challenge", async () => {
  const { url, token } = await shard("acme");
  const cwd = folder({ "predictions.csv": LABELS });
  // -S leaves out every installed package.
  const args = ["-I", "-S", join(ROOT, "examples/http/client.py"), url, "pets", "predictions.csv"];
  const printed = await run("/usr/bin/python3", args, { cwd, env: { GLOVEBOX_TOKEN: token } });
  expect(printed).toMatch(/^\{'words': 4\}\n\{.*'accuracy': 1\b/);
});

test("the documented nginx, with TLS, shards two tenants over two servers", async () => {
  const [acme, globex] = await Promise.all(["acme", "globex"].map(shard));
  const [cwd, port] = [folder({ "predictions.csv": LABELS, "large.bin": "x".repeat(3 << 20) }), await freePort()];
  const certificate =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout plugins.key -out plugins.crt";
  const names = ["-subj", "/CN=plugins", "-addext", "subjectAltName=DNS:*.plugins.example.com"];
  await run("openssl", [...certificate.split(" "), ...names], { cwd });

  const documented = /```nginx\n(.*?)```/s.exec(readFileSync(join(ROOT, "docs/http.md"), "utf8"))[1];
  const site = documented
    .replace("10.0.0.1:8700", new URL(acme.url).host)
    .replace("10.0.0.2:8700", new URL(globex.url).host)
    .replace("listen 443", `listen 127.0.0.1:${port}`)
    .replaceAll("/etc/ssl", cwd);
  expect(site.match(/(?<=(?:server|listen) )[^\s{:;]+/g)).toEqual(["127.0.0.1", "127.0.0.1", "127.0.0.1"]);
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (name) => `${name}_temp_path ${cwd}/${name};`,
  );
  const http = `access_log off; ${temporary.join(" ")}\n${site}`;
  writeFiles(cwd, { "nginx.conf": `daemon off; master_process off; pid ${cwd}/pid; events {} http { ${http} }` });
  const nginx = spawn("/usr/sbin/nginx", ["-e", "stderr", "-p", cwd, "-c", "nginx.conf"], { stdio: ["ignore", 2, 2] });
  onTestFinished(() => nginx.kill("SIGKILL"));

  async function curl(name, token, path, ...more) {
    const host = `${name}.plugins.example.com:${port}`;
    const flags = ["-qsS", "--cacert", "plugins.crt", "--resolve", `${host}:127.0.0.1`, "-w", "%{http_code}"];
    const text = await run(
      "curl",
      [...flags, "-H", `Authorization: Bearer ${token}`, `https://${host}${path}`, ...more],
      { cwd },
    );
    return { status: Number(text.slice(-3)), json: () => JSON.parse(text.slice(0, -3)) };
  }
  await vi.waitFor(async () => expect((await curl("acme", "", "/healthz")).status).toBe(200), { timeout: 30_000 });

  for (const { tenantId, token } of [acme, globex]) {
    const api = async (path, ...more) => (await curl(tenantId, token, `/v1/${path}`, ...more)).json();
    writeFiles(cwd, { "notes.zip": await zip(notebook(tenantId).files) });
    await api("plugins", "--data-binary", "@notes.zip");
    await api(`plugins/${ID}/enable`, "-X", "POST");
    expect((await api("calls/notes.who", "-d", "{}")).observations.mark).toBe(tenantId);
    expect((await api("artifacts?name=large", "--data-binary", "@large.bin")).size).toBe(3 << 20);
    await api("evaluations/pets/attempts", "--data-binary", "@predictions.csv");
    expect(await api("evaluations/pets/leaderboard")).toMatchObject([
      { user_id: "ada", attempts: 1, metrics: { accuracy: 1 } },
    ]);
  }
  expect((await curl("globex", acme.token, "/v1/plugins")).status).toBe(401);
  expect((await curl("nobody", acme.token, "/v1/plugins")).status).toBe(404);

  globex.child.kill();
  await globex.ended;
  expect((await curl("globex", globex.token, "/v1/plugins")).status).toBe(502);
  expect((await curl("acme", acme.token, "/v1/plugins")).status).toBe(200);
});

test("a connection that never finishes its headers is dropped", async () => {
  const { url } = await served(folder());
  const answers = await Promise.all(["", "GET /healthz HTTP/1.1\r\nHost: "].map((text) => raw(url, text).closed));
  for (const answer of answers) expect(answer).toMatch(/^HTTP\/1.1 408/);
});
