import { createServer } from "node:https";
import tls from "node:tls";
import { onTestFinished, vi } from "vitest";
import { JailAuthority } from "../../host/services/network/certificates.ts";
import { ROUTE_PORT } from "../../src/protocol/route.ts";
import { codeRunner, runnerFiles } from "../python-host/support.ts";
import { open } from "../support/kernel.ts";
import { serve } from "../support/server.ts";

const AUTHORITY = new JailAuthority();

/** An HTTPS server on loopback, as `api.localhost`. The kernel trusts its authority, unless another is given. */
export async function serveTls(handler, { authority = AUTHORITY, name = "api.localhost" } = {}) {
  if (!vi.isMockFunction(tls.connect)) {
    const { connect } = tls;
    const spy = vi.spyOn(tls, "connect");
    spy.mockImplementation((options) => connect({ ...options, ca: AUTHORITY.certificate }));
    onTestFinished(() => spy.mockRestore());
  }
  const served = await serve(handler, (listener) => createServer(authority.issue(name), listener));
  const host = `api.localhost:${served.port}`;
  return { ...served, host, url: `https://${host}` };
}

/** A Python plugin that declares all these servers, and is granted all but the last. */
export async function pythonClient(servers, manifest = {}, options = {}) {
  const network = servers.map(({ host }) => host);
  const kernel = await open(options);
  const files = runnerFiles("acme.py", { permissions: ["network_access"], network, ...manifest });
  const grants = [{ permission: "network_access", targets: network.slice(0, -1) }];
  const handle = await kernel.plugins.load({ files }, { grants });
  return codeRunner({ call: (...args) => handle.call(...args) }, "acme.py");
}

/** JavaScript that defines `get(url, options, body)` on node:http and node:https. It gives a status and a text, or an error's message. */
export const GET = `const get = async (url, options = {}, body) => {
  const { request } = await (url.startsWith("https") ? import("node:https") : import("node:http"));
  return new Promise((resolve) => {
    const failed = (error) => resolve(error.message);
    request(url, options, (response) => {
      let text = "";
      response.on("data", (chunk) => (text += chunk)).on("error", failed).on("end", () => resolve([response.statusCode, text]));
    }).on("error", failed).end(body);
  });
};`;

/** `raw(text)` writes straight to the gateway, and gives all that comes back. */
export const RAW = `const raw = async (text) => {
  const socket = (await import("node:net")).connect(${ROUTE_PORT}, "127.0.0.1");
  socket.write(text);
  let reply = "";
  try { for await (const chunk of socket) reply += chunk; } catch {}
  return reply;
};`;
