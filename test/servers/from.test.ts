import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { folder } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { CLI, cli } from "../support/kernel.ts";
import { serverFolder } from "./support.ts";

const saved = (settings, name = "client.json") =>
  join(folder({ [name]: typeof settings === "string" ? settings : JSON.stringify(settings) }), name);
const from = (file, ...flags) => cli(["wrap", "--from", file, ...flags], { env: { GLOVEBOX_DATA_DIR: "" } });
const commands = async (file) => (await from(file, "--json")).json.servers.map(({ command }) => command);
const npx = (...args) => ({ command: "npx", args: ["-y", ...args] });

test("wrap --from shows each command and what it needs, and edits nothing", async () => {
  const [notes, project] = [folder(), folder({ "package.json": "{}", "dist/main.js": "" })];
  const mcpServers = {
    files: npx("@acme/files@1.2.3", notes),
    "My API": { ...npx("api"), env: { API_KEY: "hunter2", URL: "https://a.example/v1", MAX_TOKENS: 80000 } },
    "My/API": { command: "cmd", args: ["/c", "npx", "--registry", "https://r.example", "--package=a@1.0.0", "a-mcp"] },
    line: { command: "env A=1 npx b@1.0.0 ~" },
    own: { command: "node", args: [join(project, "dist/main.js")] },
    time: { command: "uvx", args: ["--python", "3.12", "mcp-server-time"] },
    uv: { command: "uv", args: ["run", "--directory", project, "--with", "mcp", "server.py"] },
    remote: { url: "https://mcp.example" },
    off: { ...npx("off"), disabled: true },
    broken: null,
  };
  const text = `\ufeff// Settings\r\n${JSON.stringify({ mcpServers }).replace(/}$/, ", /* more */ }")}`;
  const file = saved(text);
  expect(await commands(file)).toEqual([
    `glovebox wrap files npm:@acme/files@1.2.3 --read ${notes} -- ${notes}`,
    "glovebox wrap My-API npm:api@VERSION --secret-env API_KEY=HOST --env URL=https://a.example/v1 --host a.example --env MAX_TOKENS=80000",
    "glovebox wrap My-API-3 npm:a@1.0.0",
    `glovebox wrap line npm:b@1.0.0 --read ${homedir()} --env A=1 -- ${homedir()}`,
    `glovebox wrap own ${project} -- node ${project}/dist/main.js`,
    "glovebox wrap time DIR -- mcp-server-time",
    `glovebox wrap uv ${project} -- python server.py`,
    ...[null, null, null],
  ]);
  expect((await from(file)).stdout).toContain("npm view api version");
  expect(readFileSync(file, "utf8")).toBe(text);
});

test("wrap --from reads an editor's list, and the lists of projects", async () => {
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the editor's own syntax
  const file = saved({ servers: { a: npx("a@1.0.0", "${workspaceFolder}") } }, ".vscode/mcp.json");
  const { json } = await from(file, "--json");
  expect(json.servers[0].command).toContain(`--read ${join(file, "../..")} --`);
  expect(Object.keys(json.entry)).toEqual(["servers"]);
  const project = folder();
  expect(await commands(saved({ projects: { [project]: { mcpServers: { a: npx("a@1.0.0", ".") } } } }))).toEqual([
    `glovebox wrap a npm:a@1.0.0 --read ${project} -- ${project}`,
  ]);
});

test("wrap --from prints no secret, also from a file that it cannot read", async () => {
  const args = [
    ...["--token", "hunter2", "--api-key=hunter2", "--header", "Authorization: Bearer hunter2", "X-Api-Key:hunter2"],
    ...["postgresql://me:hunter2@db/a", "https://a.example/?k=hunter2", '{"apiKey":"hunter2"}', "PASSWORD=hunter2"],
    "https://a.example/hooks/hunter2aaaaaaaaaaaaaaaaaaaaaaaa/sse",
  ];
  const env = { DB_PASS: "hunter2", HEADERS: '{"Authorization": "Bearer hunter2"}', SLACK_BOT_TOKEN: "hunter2" };
  const { stdout } = await from(saved({ mcpServers: { a: { ...npx("a", ...args), env } } }));
  expect(stdout).toContain("only HTTP and HTTPS leave the jail");
  expect(stdout).not.toContain("hunter2");
  const { stderr, status } = await from(saved('{ "mcpServers": { "a": { "env": { "KEY": hunter2 } } } }'));
  expect([status === 0, stderr.includes("is not JSON"), stderr.includes("unter2")]).toEqual([false, true, false]);
  expect((await from(saved("[]"))).stderr).toContain("lists no server");
});

jailTest("the command and the entry that wrap --from prints work as they are", async () => {
  const awkward = "it's $(echo) `a` b";
  const server = { command: "node", args: [join(serverFolder(), "server.mjs")], env: { NOTE: awkward } };
  const { json } = await from(saved({ mcpServers: { s: server } }), "--json", "--data-dir", join(folder(), "data"));
  execFileSync("sh", ["-c", `glovebox() { "${process.execPath}" "${CLI}" "$@"; }; ${json.servers[0].command}`]);
  const client = new Client({ name: "tests", version: "1.0.0" });
  onTestFinished(() => client.close());
  await client.connect(new StdioClientTransport({ ...json.entry.mcpServers.glovebox, env: process.env }));
  const { content } = await client.callTool({ name: "s__run", arguments: { code: "return process.env.NOTE" } });
  expect(JSON.parse(content[0].text)).toBe(awkward);
  expect(await commands(saved(json.entry))).toEqual([null]);
});
