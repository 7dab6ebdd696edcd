import { lookup } from "node:dns/promises";
import { expect, vi } from "vitest";
import { echo, fetcher } from "../permissions/network-support.ts";
import { wrapped } from "../servers/support.ts";
import { jailTest } from "../support/jail.ts";
import { serve } from "../support/server.ts";
import { GET, pythonClient, serveTls } from "./support.ts";

// No test asks a real resolver.
vi.mock("node:dns/promises", () => ({ lookup: vi.fn(async () => [{ address: "127.0.0.1", family: 4 }]) }));

const hello = (_request, response) => response.end("hello");

jailTest("node:http and node:https work in a worker, and a refusal names the host and the grant", async () => {
  const [plain, secure, other] = [await serve(hello), await serveTls(echo), await serve(hello)];
  const body = `return [await get(a), await get(b + "/x?y", { method: "POST" }, "sent"), await get("${other.url}")];`;
  const manifest = { network: [plain.host, secure.host, other.host] };
  const { value } = await fetcher("worker", [plain, secure], body, { top: GET, manifest });
  const [first, second, refused] = await value();
  expect(first).toEqual([200, "hello"]);
  expect(JSON.parse(second[1])).toMatchObject({ method: "POST", url: "/x?y", body: "sent" });
  expect(refused).toContain(`may not reach ${other.host}`);
  expect(refused).toContain(`glovebox plugins grant acme.net network_access ${other.host}`);
  expect(other.requests).toEqual([]);
});

jailTest("a worker still reaches a server of its own", async () => {
  const body = `const server = (await import("node:http")).createServer((_, response) => response.end("own"));
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    return get("http://127.0.0.1:" + server.address().port).finally(() => server.close());`;
  const { value } = await fetcher("worker", [await serve(hello)], body, { top: GET });
  expect(await value()).toEqual([200, "own"]);
});

jailTest("urllib and asyncio work in a Python plugin, and a refusal names the host and the grant", async () => {
  const [plain, secure, other] = [await serve(hello), await serveTls(hello), await serve(hello)];
  const { run } = await pythonClient([plain, secure, other]);
  const opening = (url) => `from urllib.request import urlopen\nresult = urlopen("${url}").read().decode()`;
  expect([await run(opening(plain.url)), await run(opening(secure.url))]).toEqual(["hello", "hello"]);
  const streams = `import asyncio, concurrent.futures
async def get():
    reader, writer = await asyncio.open_connection("api.localhost", ${secure.port}, ssl=True)
    writer.write(b"GET / HTTP/1.0\\r\\n\\r\\n")
    return (await reader.read()).decode()
result = concurrent.futures.ThreadPoolExecutor().submit(asyncio.run, get()).result()`;
  expect(await run(streams)).toMatch(/^HTTP\/1.1 200.*hello$/s);
  await expect(run(opening(other.url))).rejects.toThrow(`glovebox plugins grant acme.py network_access ${other.host}`);
  expect(other.requests).toEqual([]);
});

jailTest("fetch and node:http(s) work in a wrapped server, which is told of a host that it lacks", async () => {
  const [plain, secure, other] = [await serve(hello), await serveTls(hello), await serve(hello)];
  const { kernel, run } = await wrapped({ hosts: [plain.host, secure.host] });
  const both = ({ url }) =>
    run(`${GET} return [await get("${url}"), await fetch("${url}").then((r) => r.text(), (e) => e.message)]`);
  for (const server of [plain, secure]) expect(await both(server)).toEqual([[200, "hello"], "hello"]);

  const command = `glovebox plugins grant s network_access ${other.host}`;
  expect(await both(other)).toEqual([expect.stringContaining(command), expect.stringContaining(command)]);
  expect(other.requests).toEqual([]);
  await expect.poll(async () => (await kernel.plugins.show("s")).refusedHosts).toEqual([{ host: other.host, command }]);
  await kernel.plugins.grant("s", "network_access", other.host);
  expect(await both(other)).toEqual([[200, "hello"], "hello"]);
});

jailTest("a program reaches its plugin's hosts", async () => {
  const [plain, secure] = [await serve(hello), await serveTls(hello)];
  const script = "import sys, urllib.request as u; print(*(u.urlopen(url).read().decode() for url in sys.argv[1:]))";
  const body = `return ctx.exec("python3", ["-c", "${script}", a, b]);`;
  const { value } = await fetcher("isolate", [plain, secure], body, {
    manifest: { permissions: ["network_access", "system_call"], programs: ["python3"] },
    grants: [{ permission: "system_call" }, { permission: "network_access", targets: [plain.host, secure.host] }],
  });
  expect(await value()).toMatchObject({ stdout: "hello hello\n", stderr: "" });
});

jailTest("the gateway's certificates pass strict checks, for a name and for an address", async () => {
  const named = await serveTls(hello);
  const { port } = await serveTls(hello, { name: "127.0.0.1" });
  const { run } = await pythonClient([named, { host: `127.0.0.1:${port}` }, await serve(hello)]);
  for (const url of [named.url, `https://127.0.0.1:${port}`]) {
    const code = `import ssl, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
result = urllib.request.urlopen("${url}", context=context).read().decode()`;
    expect(await run(code)).toBe("hello");
  }
});

jailTest("a response's headers keep their bytes", async () => {
  const disposition = Buffer.from('attachment; filename="日本.pdf"').toString("latin1");
  const head = `HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Disposition: ${disposition}\r\n\r\n`;
  const api = await serve(({ socket }) => socket.end(`${head}hi`, "latin1"));
  const { run } = await wrapped({ hosts: [api.host] });
  const code = `const { get } = await import("node:http");
    return new Promise((resolve) => get("${api.url}", (response) => resolve(response.resume().headers)));`;
  expect(await run(code)).toMatchObject({ "content-disposition": disposition, "content-length": "2" });
});

jailTest("a request goes on if the call that pays for it ends while its host is looked up", async () => {
  const api = await serve(hello);
  const host = `api.example:${api.port}`;
  const { kernel, run } = await wrapped();
  await kernel.plugins.grant("s", "network_access", [host, api.host]);
  const asked = new Promise((resolve) => lookup.mockImplementationOnce(() => new Promise(resolve)));
  const first = run(`${GET} state.reply = get("http://${host}");
    await new Promise((resolve) => (state.end = resolve)); return 1;`);
  const answer = await asked;
  await run("state.end(); return 1");
  await first;
  answer([{ address: "127.0.0.1", family: 4 }]);
  expect(await run("return state.reply")).toEqual([200, "hello"]);
});
