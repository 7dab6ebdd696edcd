// Servers that others wrote, unchanged, under the official client.
import { execFile, execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterEach, beforeAll, expect, vi } from "vitest";
import { JailAuthority } from "../../../host/services/network/certificates.ts";
import { installIfStale } from "../../../scripts/install.mjs";
import { connect } from "../../mcp/support.ts";
import { SCRIPT } from "../../servers/support.ts";
import { folder } from "../../support/files.ts";
import { jailTest } from "../../support/jail.ts";
import { serve } from "../../support/server.ts";
import { CONDA, published, SERVERS, wrapAndConnect } from "./support.ts";

beforeAll(() => installIfStale(SERVERS), 600_000);
afterEach(() => vi.unstubAllEnvs());

const reference = (name, ...flags) => wrapAndConnect(SERVERS, flags, published(`@modelcontextprotocol/server-${name}`));

jailTest("the filesystem server finds its folders as roots, and can write only where that was granted", async () => {
  const [notes, out] = [folder({ "a.txt": "hello" }), folder()];
  const { client, call } = await reference("filesystem", "--read", notes, "--write", out);
  expect((await client.listTools()).tools.find(({ name }) => name === "s__read_multiple_files")).toMatchObject({
    inputSchema: { properties: { paths: { minItems: 1 } } },
    annotations: { readOnlyHint: true },
  });
  expect((await call("s__read_text_file", { path: join(notes, "a.txt") })).structuredContent).toEqual({
    content: "hello",
  });
  await call("s__write_file", { path: join(out, "b.txt"), content: "made" });
  expect(readFileSync(join(out, "b.txt"), "utf8")).toBe("made");
  const refused = await call("s__write_file", { path: join(notes, "b.txt"), content: "made" });
  expect(refused).toMatchObject({ isError: true, content: [{ text: expect.stringContaining("EROFS") }] });
});

jailTest("the memory server remembers across sessions, with no flag", async () => {
  const { client, call, dataDir } = await reference("memory");
  const entities = [{ name: "Oslo", entityType: "city", observations: ["cold"] }];
  await call("s__create_entities", { entities });
  await client.close();
  expect((await (await connect([], { dataDir })).call("s__read_graph", {})).structuredContent).toMatchObject({
    entities,
  });
});

jailTest("the sequential-thinking server keeps its state between calls", async () => {
  const { call } = await reference("sequential-thinking");
  const think = (thoughtNumber) =>
    call("s__sequentialthinking", { thought: "Hm", nextThoughtNeeded: true, thoughtNumber, totalThoughts: 2 });
  await think(1);
  expect((await think(2)).structuredContent).toMatchObject({ thoughtHistoryLength: 2 });
});

jailTest(
  "the everything server gives images, links and progress, and sees none of the kernel's variables",
  async () => {
    vi.stubEnv("KERNELS_OWN", "private");
    const { call } = await reference("everything", "--env", "GIVEN=yes");
    expect((await call("s__get-tiny-image", {})).content.map(({ type }) => type)).toEqual(["text", "image", "text"]);
    expect((await call("s__get-resource-links", { count: 1 })).content[1]).toMatchObject({ type: "resource_link" });
    const variables = JSON.parse((await call("s__get-env", {})).content[0].text);
    expect([variables.GIVEN, variables.KERNELS_OWN]).toEqual(["yes", undefined]);
    const heard = [];
    await call(
      "s__trigger-long-running-operation",
      { duration: 1, steps: 2 },
      { onprogress: (each) => heard.push(each) },
    );
    expect(heard[0]).toMatchObject({ progress: 0.5, total: 1 });
  },
);

jailTest("a Python server runs from its folder, on the environment that its command names", async () => {
  const dir = folder({
    "server.py": `from mcp.server.fastmcp import FastMCP
server = FastMCP("sums")
seen = []

@server.tool()
def add(number: int) -> int:
    """Adds to the sum."""
    seen.append(number)
    return sum(seen)

server.run()`,
  });
  const { call } = await wrapAndConnect(dir, [], [join(CONDA, "bin", "python"), "server.py"]);
  await call("s__add", { number: 2 });
  expect((await call("s__add", { number: 3 })).structuredContent).toEqual({ result: 5 });
});

jailTest("a server from npm is installed at its exact version, and none of its scripts runs", async () => {
  const mark = join(folder(), "ran");
  const manifest = { name: "scripted", version: "1.2.3", bin: "server.mjs", scripts: { postinstall: `touch ${mark}` } };
  const dir = folder({ "package/package.json": JSON.stringify(manifest), "package/server.mjs": SCRIPT });
  const tarball = execFileSync("tar", ["cz", "package"], { cwd: dir });
  const registry = await serve(({ url }, response) => {
    const versions = { "1.2.3": { ...manifest, hasInstallScript: true, dist: { tarball: `${registry.url}/s.tgz` } } };
    response.end(url === "/s.tgz" ? tarball : JSON.stringify({ name: "scripted", versions }));
  });
  const env = {
    npm_config_registry: registry.url,
    npm_config_cache: folder(),
    npm_config_noproxy: "127.0.0.1",
    npm_config_update_notifier: "false",
  };
  const { call, glovebox } = await wrapAndConnect("npm:scripted@1.2.3", [], ["--flag"], env);
  expect((await call("s__run", { code: "return process.argv[2]" })).content[0].text).toBe('"--flag"');
  expect((await glovebox("plugins", "show", "s", "--json")).json.version).toBe("1.2.3");
  expect(existsSync(mark)).toBe(false);

  // This process is the registry, so it must not block.
  await promisify(execFile)(
    "npm",
    ["install", "--no-audit", "--ignore-scripts=false", "--prefix", folder(), "scripted@1.2.3"],
    {
      env: { ...process.env, ...env },
    },
  );
  expect(existsSync(mark)).toBe(true);
});

// These two call an API, here a mock on loopback. Neither contacts anything at its start.
const KEY = "key-0123456789abcdefghij";
const answering = (valueFor) => (request, response) =>
  response.setHeader("content-type", "application/json").end(JSON.stringify(valueFor(request)));

jailTest("the Notion server calls its API over HTTPS, with a key that it never holds", async () => {
  const authority = new JailAuthority();
  const api = await serve(
    answering(({ headers }) => ({ name: "Ann", echo: headers.authorization })),
    (listener) => createServer(authority.issue("api.localhost"), listener),
  );
  vi.stubEnv("NODE_EXTRA_CA_CERTS", join(folder({ "ca.pem": authority.certificate }), "ca.pem"));
  const host = `api.localhost:${api.port}`;
  const { call } = await wrapAndConnect(
    SERVERS,
    ["--env", `BASE_URL=https://${host}`, "--secret-env", `NOTION_TOKEN=${host}`],
    published("@notionhq/notion-mcp-server", "bin/cli.mjs"),
    { NOTION_TOKEN: KEY },
  );
  const { content } = await call("s__API-get-self", {});
  expect(JSON.parse(content[0].text)).toEqual({ name: "Ann", echo: expect.stringMatching(/^Bearer \*+$/) });
  expect(api.requests).toMatchObject([{ url: "/v1/users/me", headers: { authorization: `Bearer ${KEY}` } }]);
});

jailTest("the GitLab server is refused its host until the command that plugins show gives is run", async () => {
  const branch = { name: "fix", commit: { id: "1", web_url: "" } };
  const api = await serve(answering(() => branch));
  const { call, glovebox } = await wrapAndConnect(
    SERVERS,
    ["--env", `GITLAB_API_URL=${api.url}`, "--secret-env", `GITLAB_PERSONAL_ACCESS_TOKEN=${api.host}`],
    published("@modelcontextprotocol/server-gitlab"),
    { GITLAB_PERSONAL_ACCESS_TOKEN: KEY },
  );
  const create = () => call("s__create_branch", { project_id: "7", branch: "fix", ref: "main" });
  await glovebox("plugins", "revoke", "s", "network_access");
  const command = `glovebox plugins grant s network_access ${api.host}`;
  expect(await create()).toMatchObject({ isError: true, content: [{ text: expect.stringContaining(command) }] });
  expect(api.requests).toEqual([]);
  const shown = async () => (await glovebox("plugins", "show", "s")).stdout;
  await expect.poll(shown, { timeout: 60_000 }).toContain(`${api.host}\t${command}`);

  await glovebox(...command.split(" ").slice(1));
  expect(JSON.parse((await create()).content[0].text)).toEqual(branch);
  expect(api.requests).toMatchObject([{ method: "POST", headers: { authorization: `Bearer ${KEY}` } }]);
  expect(await shown()).not.toContain(command);
});
