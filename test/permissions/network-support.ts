import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { open, pluginFiles } from "../support/kernel.ts";

/** Answers with what it was asked. */
export async function echo(request, response) {
  const { method, url, headers } = request;
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify({ method, url, headers, body: await text(request) }));
}

const TOP = `const outcome = (promise) => promise.then(() => "allowed", (error) => error.code);
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const untilGo = async (ctx) => { while ((await ctx.artifactGraph()).length === 0) await pause(10); };`;

/**
 * A plugin that is granted the given servers by name. Its body sees their URLs as `a` and `b`. `value()` gives what
 * the body returns, and `go()` lets it past `untilGo(ctx)`.
 */
export async function fetcher(runtime, servers, body, { kernel: options, manifest, top = "", ...given } = {}) {
  const network = servers.map(({ host }) => host);
  const [a, b] = servers.map(({ url }) => url);
  const run = {
    body: `return { observations: { value: await (async () => {\n${body}\n})() } };`,
    input_schema: [{ name: "n", type: "integer", description: "Which call.", required: false }],
  };
  const more = { runtime, permissions: ["network_access"], network, ...manifest };
  const code = `${TOP}\nconst a = "${a}", b = "${b}";\n${top}`;
  const kernel = await open(options);
  const files = pluginFiles("acme.net", { run }, { ...more, top: code });
  const grants = [{ permission: "network_access", targets: network }];
  const handle = await kernel.plugins.load({ files }, { grants, ...given });
  const call = (callOptions, inputs) => handle.call("run", inputs, callOptions);
  const value = async (callOptions, inputs) => {
    const { error, observations } = await call(callOptions, inputs);
    expect(error).toBeUndefined();
    return observations.value;
  };
  return { kernel, call, value, go: () => kernel.artifacts.put({ name: "go", content: "go" }) };
}

/** Settles with a count once it has stopped growing. */
export async function standstill(count) {
  for (let before = -1, same = 0; same < 5; before = count(), await new Promise((resolve) => setTimeout(resolve, 60))) {
    same = count() === before && before > 0 ? same + 1 : 0;
  }
  return count();
}
