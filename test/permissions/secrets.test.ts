import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { brotliCompressSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { secretsFor } from "../../host/authority/network.ts";
import { SecretRedactor } from "../../host/services/redactor.ts";
import { Channel } from "../../host/supervisor/channel.ts";
import { folder, writeFiles } from "../support/files.ts";
import { cli, open, plugin } from "../support/kernel.ts";
import { RUNTIMES, testIn } from "../support/permissions.ts";
import { serve } from "../support/server.ts";
import { echo, fetcher } from "./network-support.ts";

const SECRET = "Canary-5b1e/9f04";
const STARS = "*".repeat(SECRET.length);
const declared = (host) => ({ secrets: { key: { hosts: [host], header: "X-Key", prefix: "Token " } } });
const withSecret = ({ host }) => ({ manifest: declared(host), secrets: { key: SECRET } });
const keysAt = ({ requests }) => requests.map(({ headers }) => headers["x-key"]);

describe.each(RUNTIMES)("a secret in the %s runtime", (runtime) => {
  const claim = testIn(runtime);

  claim("goes to its hosts alone, and is dropped on a redirect to or from elsewhere", async () => {
    const handler = ({ url }, response) => {
      const location = decodeURIComponent(url.slice(1));
      response.writeHead(location ? 307 : 200, { location }).end();
    };
    const [a, b] = [await serve(handler), await serve(handler)];
    const body = `const via = (from, to) => fetch(from + "/" + encodeURIComponent(to));
      await fetch(a, { headers: { "x-key": "mine" } }); await via(a, a); await via(a, b); await via(b, a);`;
    await (await fetcher(runtime, [a, b], body, withSecret(a))).value();
    expect(keysAt(a)).toEqual([...Array(4).fill(`Token ${SECRET}`), undefined]);
    expect(keysAt(b)).toEqual([undefined, undefined]);
  });

  claim("is dropped when a client of node:http follows a redirect from elsewhere, however it escapes it", async () => {
    const a = await serve(echo);
    const b = await serve((_request, response) => response.writeHead(302, { location: `${a.url}/%7Eann` }).end());
    const body = `await get(b); await get(a + "/~ann"); await get(a + "/~ann");`;
    const top = `import http from "node:http";
      const get = (url) => new Promise((resolve) => http.get(url, (response) => response.resume().on("end", resolve)));`;
    await (await fetcher(runtime, [a, b], body, { ...withSecret(a), top })).value();
    expect(keysAt(a)).toEqual([undefined, `Token ${SECRET}`]);
  });

  claim("is blanked when echoed, and is in no frame, log, event, error or file", async () => {
    const server = await serve(async ({ url, headers }, response) => {
      const key = headers["x-key"].slice(6);
      const send = (coding, bytes) => response.writeHead(200, { "content-encoding": coding }).end(bytes);
      if (url === "/head") return response.writeHead(200, key, { "x-echo": key, [key.replace("/", "%2F")]: "1" }).end();
      if (url === "/gzip") return send("gzip", gzipSync(key));
      if (url === "/twice") return send("gzip, br", brotliCompressSync(gzipSync(key)));
      if (url === "/odd") return send("compress", key);
      if (url === "/away") return response.writeHead(302, { location: `http://${key}.invalid/` }).end();
      if (url === "/junk") return response.socket.end(key);
      for (const letter of `<${key}>`)
        await new Promise((resolve) => response.write(letter, () => setTimeout(resolve, 2)));
      response.end();
    });
    const body = `const read = (path) => fetch(a + path).then((response) => response.text())
        .catch((error) => { console.log(error); return error.code; });
      const head = await fetch(a + "/head");
      const rest = await Promise.all(["/drip", "/gzip", "/twice", "/odd", "/away", "/junk"].map(read));
      console.log([...head.headers]);
      return [head.statusText, head.headers.get("x-echo"), ...rest];`;
    const { kernel, call } = await fetcher(runtime, [server], body, withSecret(server));
    const send = vi.spyOn(Channel.prototype, "send");
    const result = await call();
    const frames = send.mock.calls.flat(2).map((part) => `${part instanceof Uint8Array ? Buffer.from(part) : part}`);
    send.mockRestore();
    const refusals = ["UNKNOWN_CONTENT_ENCODING", "PERMISSION_DENIED", expect.any(String)];
    expect(result.observations.value).toEqual([STARS, STARS, `<${STARS}>`, STARS, STARS, ...refusals]);
    expect(frames.join("")).toContain(STARS);
    const events = await kernel.inspect.events();
    await kernel.close();
    const files = readdirSync(kernel.dataDir, { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
    const stored = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), "latin1"));
    expect(/canary-5b1e/i.test([...frames, ...stored, JSON.stringify([result, events])].join(""))).toBe(false);
  });
});

test("requests are refused while a secret is unset, and changed code does not inherit it", async () => {
  const server = await serve(echo);
  const more = { permissions: ["network_access"], network: [server.host], ...declared(server.host) };
  const path = plugin("acme.net", { get: `await fetch("${server.url}");` }, more);
  const plugins = [{ path, grants: [{ permission: "network_access", targets: [server.host] }] }];
  const unset = { code: "PERMISSION_DENIED", message: expect.stringContaining("glovebox secrets set acme.net key") };
  const kernel = await open({ plugins });
  expect((await kernel.call("get")).error).toMatchObject(unset);
  await kernel.secrets.set("acme.net", "key", SECRET);
  expect((await kernel.call("get")).error).toBeUndefined();
  writeFiles(path, { "index.ts": `${readFileSync(join(path, "index.ts"))}\nglobalThis.changed = true;` });
  expect((await (await open({ plugins, dataDir: kernel.dataDir })).call("get")).error).toMatchObject(unset);
  expect(keysAt(server)).toEqual([`Token ${SECRET}`]);
});

test("a secret goes over plain HTTP to loopback only", () => {
  const keeper = { manifest: { id: "acme.net", ...declared("a.example") }, secret: () => SECRET };
  const sent = (scheme, ...addresses) => secretsFor(keeper, new URL(`${scheme}://a.example`), [], addresses);
  const refused = { credentials: [], disguises: [], obstacle: expect.stringContaining("must use https") };
  expect([sent("http", "8.8.8.8"), sent("http", "10.0.0.1"), sent("http", "::1", "8.8.8.8")]).toEqual(
    Array(3).fill(refused),
  );
  const credentials = [["x-key", `Token ${SECRET}`]];
  expect([sent("https", "8.8.8.8"), sent("http", "127.0.0.1", "::1")]).toEqual(
    Array(2).fill({ credentials, disguises: [] }),
  );
});

test.each([
  ["fetch", "await fetch(url);"],
  ["node:https", 'await once(https.get(url, { rejectUnauthorized: false }), "response");'],
])("over HTTPS, a secret goes only to a server with a valid certificate, by %s", async (_, send) => {
  const dir = folder();
  const make =
    "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", make.split(" "), { cwd: dir, stdio: "ignore" });
  const tls = { key: readFileSync(join(dir, "key")), cert: readFileSync(join(dir, "cert")) };
  const server = await serve(echo, (handler) => createServer(tls, handler));
  const more = { permissions: ["network_access"], network: [server.host], ...declared(server.host) };
  const top = 'import https from "node:https"; import { once } from "node:events";';
  const path = plugin("acme.net", { get: `const url = "https://${server.host}"; ${send}` }, { ...more, top });
  const flags = ["--plugin", path, "--grant", `acme.net=network_access=${server.host}`, "--secret", "acme.net=key=KEY"];
  const get = (env) =>
    cli(["call", "get", ...flags, "--json", "--data-dir", folder()], { env: { KEY: SECRET, ...env } });
  expect((await get({ NODE_TLS_REJECT_UNAUTHORIZED: "0" })).json.error.plugin_code).toBe("DEPTH_ZERO_SELF_SIGNED_CERT");
  expect(keysAt(server)).toEqual([]);
  expect((await get({ NODE_EXTRA_CA_CERTS: join(dir, "cert") })).status).toBe(0);
  expect(keysAt(server)).toEqual([`Token ${SECRET}`]);
});

async function blanked(secrets, parts) {
  const pieces = [];
  for await (const piece of new SecretRedactor(secrets).stream(parts.map((part) => Buffer.from(part))))
    pieces.push(`${piece}`);
  return pieces;
}

test("wherever a body is split, exactly the bytes of secrets are blanked, overlapping ones too", async () => {
  const word = (letters, minLength) => fc.string({ unit: fc.constantFrom(...letters), minLength, maxLength: 5 });
  const inputs = [fc.array(word("ab", 2), { minLength: 1, maxLength: 3 }), fc.array(word("aabb\n", 0))];
  const property = fc.asyncProperty(...inputs, async (secrets, parts) => {
    const whole = parts.join("");
    const isSecret = (at) =>
      secrets.some((each) => whole.slice(Math.max(0, at - each.length + 1), at + each.length).includes(each));
    const expected = [...whole].map((letter, at) => (isSecret(at) ? "*" : letter)).join("");
    expect((await blanked(secrets, parts)).join("")).toBe(expected);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test("what is held back does not show how a secret starts, and a finished line is not held", async () => {
  const sizes = async (guess) =>
    (await blanked([SECRET], [`${"-".repeat(40)}${guess}`, "!"])).map(({ length }) => length);
  expect(await sizes("Can")).toEqual(await sizes("Xyz"));
  expect(await blanked([SECRET], ["data: 1\n\n", "data: 2\n\n"])).toEqual(["data: 1\n\n", "data: 2\n\n"]);
});
