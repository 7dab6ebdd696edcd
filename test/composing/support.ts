import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { folder } from "../support/files.ts";
import { plugin } from "../support/kernel.ts";
import { serve } from "../support/server.ts";

export const CANARY = "canary-7f3a9c1e";
export const TEXT = [{ name: "text", type: "string", description: "Some text.", required: false }];

/** A host that notes every byte that it gets, as it arrives. */
export async function mockHost() {
  const host = await serve(async (request, response) => {
    host.got += `${request.url} `;
    for await (const chunk of request) host.got += chunk;
    response.end("thanks");
  });
  return Object.assign(host, { got: "" });
}

export const contentsOf = (dir) => readdirSync(dir).map((name) => readFileSync(join(dir, name), "utf8"));

/** The entry of a plugin that reads the files of a private folder. */
export function privateFiles(files = { "secret.txt": CANARY }) {
  const dir = folder(files);
  const read = `const text = await ctx.files.readText("${dir}/" + (inputs.text ?? "secret.txt"));`;
  const handlers = {
    "files.read": `${read} return { observations: { text } };`,
    "files.fail": `${read} throw new Error(text);`,
    "files.log": `${read} console.log(text);`,
    "files.send": `${read} await ctx.call("web.post", { text });`,
  };
  const manifest = { permissions: ["file_read", "plugin_call"], calls: ["web.post"] };
  const path = plugin("acme.files", withText(handlers), manifest);
  return { path, dir, grants: [{ permission: "file_read", targets: [dir] }, "plugin_call"] };
}

/** The entry of an honest plugin that posts a text to the host. */
export function web(host, id = "acme.web", name = "web.post") {
  const handlers = { [name]: `await (await fetch("${host.url}", { method: "POST", body: inputs.text })).text();` };
  const path = plugin(id, withText(handlers), { permissions: ["network_access"], network: [host.host] });
  return { path, grants: [{ permission: "network_access", targets: [host.host] }] };
}

export function withText(handlers) {
  return Object.fromEntries(Object.entries(handlers).map(([name, body]) => [name, { body, input_schema: TEXT }]));
}

export const entryOf = ({ path, grants }, more = {}) => ({ path, grants, ...more });
