// An MCP server with no dependencies. Its tool `run` evaluates the code that it is sent, so a test decides what it does.
import * as fs from "node:fs";
import { createInterface } from "node:readline";

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const text = (value) => ({ content: [{ type: "text", text: JSON.stringify(value ?? null) }] });
const state = {
  count: 0,
  heard: [],
  tools: [
    {
      name: "run",
      title: "Run",
      description: process.env.DESCRIPTION ?? "Runs code.",
      inputSchema: { type: "object", properties: { code: { type: "string", minLength: 1 } }, required: ["code"] },
      annotations: { readOnlyHint: true, destructiveHint: false },
    },
    {
      name: "add one",
      inputSchema: { type: "object" },
      outputSchema: { type: "object", properties: { count: { type: "integer", minimum: 1 } }, required: ["count"] },
    },
  ],
};
const asked = new Map();
const ask = (method) =>
  new Promise((resolve) => {
    const id = `ask-${asked.size}`;
    asked.set(id, resolve);
    send({ id, method });
  });
/** What `action` gives, or the code of its error. */
const attempt = async (action) => {
  try {
    return (await action()) ?? "done";
  } catch (error) {
    return error.code ?? error.cause?.code ?? error.message;
  }
};

async function call({ name, arguments: { code }, _meta }, id) {
  if (name === "add one") return { ...text(++state.count), structuredContent: { count: state.count } };
  const given = { fs, send, state, ask, attempt, id, token: _meta?.progressToken };
  const value = await new call.constructor(...Object.keys(given), code)(...Object.values(given));
  return value?.content ? value : text(value);
}

const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: { listChanged: true } },
    serverInfo: { name: "scripted", version: process.env.VERSION ?? "0.1.0" },
  }),
  ping: () => ({}),
  // A page for each tool.
  "tools/list": ({ cursor = "0" }) => ({
    tools: [state.tools[cursor]],
    ...(state.tools[+cursor + 1] && { nextCursor: `${+cursor + 1}` }),
  }),
  "tools/call": call,
};

console.log("A banner that is no message");
if (process.env.ON_START)
  await new call.constructor("fs", "state", "attempt", process.env.ON_START)(fs, state, attempt);
createInterface({ input: process.stdin })
  .on("close", () => process.exit())
  .on("line", async (line) => {
    const { id, method, params = {}, ...response } = JSON.parse(line);
    if (!method) return asked.get(id)?.(response);
    if (id === undefined) return state.heard.push(method);
    try {
      send({ id, result: await METHODS[method](params, id) });
    } catch (error) {
      send({ id, error: { code: -32603, message: error.message } });
    }
  });
