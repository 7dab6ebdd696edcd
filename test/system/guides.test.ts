// Each guide as written, from the tarball, in a project and a data folder of its own.
import { once } from "node:events";
import { createServer } from "node:net";
import { dirname } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { folder } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { follow, pageOf } from "../support/reader.ts";
import { packCopy, userEnv } from "./installing.ts";

let install: string;
beforeAll(async () => {
  const [, section] = /^## Install\n(.*?)^## /ms.exec(pageOf("README.md"));
  install = section.replace("path/to", dirname((await packCopy()).tarball));
}, 600_000);

/** Someone who has just followed the README's install. Their data folder is the default one. */
async function newcomer() {
  const settings = { XDG_DATA_HOME: folder(), GLOVEBOX_DATA_DIR: undefined, npm_config_prefer_offline: "true" };
  const place = { cwd: folder(), env: userEnv(process.execPath, settings) };
  await follow(install, place);
  return place;
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return String(port);
}

jailTest("the guide to tools prints what it says, and the entry that it gives serves a client", async () => {
  const place = await newcomer();
  const printed = await follow(pageOf("docs/guide-tools.md"), place);
  const [entry] = /^\{.*/ms.exec(printed.get("npx glovebox wrap --from mcp.json"));
  const client = new Client({ name: "reader", version: "1.0.0" });
  onTestFinished(() => client.close());
  // A client starts it in a folder of its own choice.
  const server = { ...JSON.parse(entry).mcpServers.glovebox, cwd: folder(), env: place.env, stderr: "ignore" };
  await client.connect(new StdioClientTransport(server));
  const read = await client.callTool({ name: "files__read_text_file", arguments: { path: "todo.txt" } });
  expect(read.structuredContent).toEqual({ content: "Buy milk\n" });
});

jailTest("the guide to scoring prints what it says", async () => {
  await follow(pageOf("docs/guide-scoring.md"), await newcomer());
});

test("the guide to hosting prints what it says, and does so again", async () => {
  const page = pageOf("docs/guide-hosting.md");
  const place = await newcomer();
  for (const _ of ["first", "again"]) await follow(page.replaceAll("8700", await freePort()), place);
});

test("the tutorial prints what it says", async () => {
  await follow(pageOf("docs/tutorial.md"), await newcomer());
});
