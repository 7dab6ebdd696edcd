// Each interface, opened on one data folder. A method that one lacks is a feature that it does not have.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createReadStream, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Kernel } from "../../dist/index.js";
import { run } from "./plain.mjs";

const CLI = join(import.meta.dirname, "..", "..", "dist", "cli.js");
const who = { userId: "ada" };

async function glovebox(dataDir, ...args) {
  const { stdout } = await run(process.execPath, [CLI, "--json", "--data-dir", dataDir, ...args]).catch((error) => {
    throw new Error(`glovebox ${args[0]} failed: ${error.stdout}${error.stderr}`);
  });
  return JSON.parse(stdout);
}

export async function connect(...args) {
  const client = new Client({ name: "bench", version: "1.0.0" });
  await client.connect(new StdioClientTransport({ command: process.execPath, args }));
  return client;
}

function observationsOf({ error, observations }) {
  if (error) throw new Error(`${error.code}: ${error.message}`);
  return observations;
}

/** A command that prints its address. The console's has the token in it. */
async function listen(dataDir, args, token) {
  const child = spawn(process.execPath, [CLI, "--data-dir", dataDir, ...args], { stdio: ["ignore", "pipe", "ignore"] });
  const ended = once(child, "exit");
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), ended]);
  const { origin, hash } = new URL(line);
  const headers = { authorization: `Bearer ${token ?? hash.replace("#token=", "")}` };
  async function send(path, body) {
    const response = await fetch(origin + path, { headers, body, method: body ? "POST" : "GET" });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response;
  }
  return {
    json: async (path, body) => (await send(path, body)).json(),
    size: async (path) => (await (await send(path)).arrayBuffer()).byteLength,
    close: () => child.kill() && ended,
  };
}

export const FRONTS = {
  async library({ dataDir, tasks }) {
    const kernel = await Kernel.open({ dataDir });
    let scorer;
    return {
      call: async (capability, inputs) => observationsOf(await kernel.call(capability, inputs, who)),
      async artifact(file) {
        const { id } = await kernel.artifacts.put({ name: "file", content: createReadStream(file) }, who);
        return (await kernel.artifacts.read(id, who)).length;
      },
      install: (zip) => kernel.plugins.install(zip),
      run: (contract) => kernel.run(contract),
      verify: () => kernel.verify(),
      async score(file) {
        scorer ??= await kernel.scorer({ tasks });
        return (await scorer.score(file)).passAt[1];
      },
      close: () => Promise.resolve(scorer?.close()).then(() => kernel.close()),
    };
  },
  "command line": ({ dataDir, tasks }) => ({
    async call(capability, inputs) {
      const file = join(dataDir, "..", "inputs.json");
      writeFileSync(file, JSON.stringify(inputs));
      return observationsOf(await glovebox(dataDir, "call", capability, "--user", "ada", "--input", `@${file}`));
    },
    install: (zip) => glovebox(dataDir, "plugins", "install", zip),
    run: (contract) => glovebox(dataDir, "run", contract),
    verify: () => glovebox(dataDir, "verify"),
    score: async (file) => (await glovebox(dataDir, "score", tasks, file)).pass_at[1],
  }),
  async MCP({ dataDir }) {
    const client = await connect(CLI, "mcp", "--data-dir", dataDir);
    return {
      async call(capability, inputs) {
        const result = await client.callTool({ name: capability.replace(".", "__"), arguments: inputs });
        if (result.isError) throw new Error(result.content[0].text);
        return result.structuredContent;
      },
      close: () => client.close(),
    };
  },
  async HTTP({ dataDir, token }) {
    const { json, size, close } = await listen(dataDir, ["serve", "--port", "0"], token);
    return {
      call: async (capability, inputs) =>
        observationsOf(await json(`/v1/calls/${capability}`, JSON.stringify({ inputs }))),
      artifact: async (file) => size(`/v1/artifacts/${(await json("/v1/artifacts?name=file", readFileSync(file))).id}`),
      install: (zip) => json("/v1/plugins", readFileSync(zip)),
      close,
    };
  },
  async console({ dataDir }) {
    const { json, size, close } = await listen(dataDir, ["console"]);
    const change = (name, args) => json(`/api/change/${name}`, JSON.stringify(args));
    return {
      call: async (capability, inputs) =>
        observationsOf(await change("call", { capability, inputs, artifacts: {}, ...who })),
      async artifact(file) {
        const { id } = await json('/api/upload/artifact?args={"name":"file"}', readFileSync(file));
        return size(await change("download", { id }));
      },
      install: (zip) => json("/api/upload/install", readFileSync(zip)),
      verify: () => change("verify", {}),
      close,
    };
  },
};
