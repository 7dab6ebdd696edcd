// The least MCP server. Its one tool gives its arguments back.
import { createInterface } from "node:readline";

const inputSchema = { type: "object", properties: { notes: { type: "array" } } };
const METHODS = {
  initialize: ({ protocolVersion }) => ({
    ...{ protocolVersion, capabilities: { tools: {} } },
    serverInfo: { name: "notes", version: "1.0.0" },
  }),
  "tools/list": () => ({ tools: [{ name: "echo", description: "Gives the notes back.", inputSchema }] }),
  "tools/call": (params) => ({ content: [], structuredContent: params.arguments }),
};

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  const answer = METHODS[method] ? { result: METHODS[method](params) } : { error: { code: -32601, message: method } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
