// One tool, whose inputs are checked as far as Glovebox's are. Its answer is sent once, with no copy as text.
import { McpServer } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";
import { JOBS } from "../harness/jobs.mjs";

const TYPES = { integer: z.int(), string: z.string(), array: z.array(z.unknown()), object: z.looseObject({}) };

const [name, file] = process.argv.slice(2);
const { default: job } = await import(file);
const fields = Object.entries(JOBS[name].input_schema).map(([field, type]) => [field, TYPES[type]]);
const server = new McpServer({ name: "bench", version: "1.0.0" });
server.registerTool("bench", { inputSchema: z.object(Object.fromEntries(fields)) }, async (inputs) => ({
  content: [],
  structuredContent: await job(inputs),
}));
await server.connect(new StdioServerTransport());
