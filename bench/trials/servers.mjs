// The reference filesystem server under the official client: bare, or wrapped and behind `glovebox mcp`.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { newDataDir } from "../contenders/glovebox.mjs";
import { scratch, writeFolder } from "../harness/jobs.mjs";
import { quiet, tree } from "../harness/processes.mjs";
import { requireRight } from "../harness/questions.mjs";
import { inTurn, timed } from "../harness/timing.mjs";

const ROOT = join(import.meta.dirname, "..", "..");
const CLI = join(ROOT, "dist", "cli.js");
const SERVERS = join(ROOT, "test", "system", "mcp", "servers");
const SCRIPT = join(SERVERS, "node_modules", "@modelcontextprotocol", "server-filesystem", "dist", "index.js");
const TEXT = "A line of a small file.\n".repeat(40);

async function prepare({ isBare }) {
  const notes = scratch(`notes-${process.pid}`);
  writeFolder(notes, { "small.txt": TEXT });
  const dataDir = ["--data-dir", newDataDir()];
  const wrap = [CLI, "wrap", "files", SERVERS, ...dataDir, "--read", notes, "--", "node", SCRIPT, notes];
  if (!isBare) await promisify(execFile)(process.execPath, wrap);
  const args = isBare ? [SCRIPT, notes] : [CLI, "mcp", ...dataDir];
  const request = { name: `${isBare ? "" : "files__"}read_text_file`, arguments: { path: join(notes, "small.txt") } };
  return {
    async connect() {
      const client = new Client({ name: "bench", version: "1.0.0" });
      await client.connect(new StdioClientTransport({ command: process.execPath, args, stderr: "ignore" }));
      await client.listTools();
      return client;
    },
    read: (client) => client.callTool(request),
  };
}

const check = (result) => requireRight(result.content[0].text === TEXT, result);

export async function smallFile(task) {
  const { connect, read } = await prepare(task);
  const client = await connect();
  return { round: (ms) => inTurn(() => timed(() => read(client), check), ms), close: () => client.close() };
}

/** Glovebox starts a server at its first call, so that call is held against the bare server's start and first call. */
export async function firstCall(task) {
  const { connect, read } = await prepare(task);
  async function once() {
    let client = task.isBare ? undefined : await connect();
    if (client) await quiet(() => tree(process.pid));
    const ms = await timed(async () => {
      client ??= await connect();
      return read(client);
    }, check);
    await client.close();
    return ms;
  }
  return { round: (ms) => inTurn(once, ms) };
}
