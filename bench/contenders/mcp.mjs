import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { jobModule } from "../harness/jobs.mjs";

export async function open({ job }) {
  const client = new Client({ name: "bench", version: "1.0.0" });
  const args = [join(import.meta.dirname, "mcp-server.mjs"), job, jobModule(job)];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, maxBufferSize: 1 << 26 }));
  return {
    call: async (inputs) => (await client.callTool({ name: "bench", arguments: inputs })).structuredContent,
    close: () => client.close(),
  };
}
