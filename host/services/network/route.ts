// What a jail needs to reach the gateway. Nothing in it is trusted: a jail has no other way out, whatever it does.
import { join } from "node:path";
import { ROUTE_HOST, ROUTE_PORT } from "../../../src/protocol/route.ts";
import { fixedAddresses, isLoopback } from "../../authority/addresses.ts";
import { parseHostPattern } from "../../authority/hosts.ts";
import { placeholdersOf } from "../../authority/network.ts";
import { engineSpec, INSIDE, type JailSpec, type Mount, type OnListener } from "../../jail/index.ts";
import { SANDBOX_DIR } from "../../store/layout.ts";
import type { CallHandler } from "../../supervisor/index.ts";
import type { CallContext } from "../context.ts";
import { JailAuthority } from "./certificates.ts";

const FOLDER = "/glovebox/route";
const HANDOVER = `${FOLDER}/handover.mjs`;
const AUTHORITY = "/glovebox/authority.pem";
const SYSTEM_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt";
const PROXY_VARIABLES = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
const AUTHORITY_VARIABLES = ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];
/** These can make the engine load other code, as from a compile cache, or change what it writes to the kernel. */
const STEERS_ENGINE = /^(NODE_(?!ENV$)|LD_|OPENSSL_|GCONV_|GLIBC_|UV_)/;

/** The calls that are live in a jail now. */
export type LiveCalls = () => CallHandler[];

/** Whether a jail that is started for this call gets a route. With no grant, that only brings it the refusals. */
export function hasRoute({ plugin, unprivileged, environment }: CallContext): boolean {
  return !unprivileged && plugin.manifest.permissions.includes("network_access") && !!environment.walls().jail;
}

/** What takes the listener of a jail that is started for this call. The gateway is loaded at the first connection. */
export function gatewayFor(call: CallContext, live: LiveCalls, authority?: JailAuthority): OnListener {
  const { environment, plugin, scope } = call;
  return (listener, ended) => {
    let gateway: Promise<import("./gateway.ts").Gateway> | undefined;
    void ended.then(() => listener.close());
    listener.on("connection", (socket) => {
      socket.on("error", () => {}).unref();
      gateway ??= import("./gateway.ts").then(
        ({ Gateway }) => new Gateway({ environment, plugin, scope }, live, ended, authority),
      );
      gateway.then((each) => each.accept(socket)).catch(() => socket.destroy());
    });
  };
}

/** Gives a route to the jail of a program or a server, which may be written in anything. */
export function withRoute<Spec extends Omit<JailSpec, "limits">>(spec: Spec, call: CallContext, live: LiveCalls): Spec {
  const { manifest } = call.plugin.authority;
  if (!hasRoute(call)) return spec;
  // A program reads its authorities before it connects, so this one cannot wait for its first use.
  const authority = new JailAuthority();
  const onListener = gatewayFor(call, live, authority);

  const content = Buffer.from(authority.certificate);
  const has = (path: string) => spec.mounts.some(({ to }) => to === path);
  const node = engineSpec(call.environment.walls().engine).mounts.filter(({ to }) => /^\/engine\/(?!node_)/.test(to));
  const mounts: Mount[] = [
    ...spec.mounts.map((mount) => (mount.to === SYSTEM_AUTHORITIES ? { linkTo: AUTHORITY, to: mount.to } : mount)),
    ...node.filter(({ to }) => !has(to)),
    { from: join(SANDBOX_DIR, "route"), to: FOLDER },
    { content, to: AUTHORITY },
  ];
  const { NODE_OPTIONS, PYTHONPATH } = spec.variables;
  // Unless it may mean the host's, `localhost` is a server that the program has started itself.
  const meansHost = manifest.server || manifest.network.some(namesLoopback);
  const variables = {
    ...(!meansHost && { no_proxy: "localhost,127.0.0.1,::1" }),
    ...spec.variables,
    ...Object.fromEntries(PROXY_VARIABLES.map((name) => [name, `http://${ROUTE_HOST}:${ROUTE_PORT}`])),
    ...Object.fromEntries(AUTHORITY_VARIABLES.map((name) => [name, AUTHORITY])),
    ...placeholdersOf(manifest),
    // Many clients in Node and Python ignore a proxy, so their sockets are led to it.
    NODE_OPTIONS: `--require ${FOLDER}/node.cjs ${NODE_OPTIONS ?? ""}`.trim(),
    PYTHONPATH: PYTHONPATH ? `${FOLDER}:${PYTHONPATH}` : FOLDER,
  };

  // The engine can hand over by itself, and spare a second start, if nothing can make it run other code first.
  const [program, script = "-", ...args] = spec.command;
  const isPlain = !Object.keys(spec.variables).some((name) => STEERS_ENGINE.test(name));
  // A bare word may be a command of Node's own, as `inspect` is, which runs no `--import`.
  const isDirect = program === INSIDE.node && /^(?!-).*[./]/.test(script) && isPlain;
  const command = isDirect ? [program, "--import", HANDOVER, script, ...args] : spec.command;
  const route = { onListener, handover: isDirect ? undefined : [INSIDE.node, HANDOVER] };
  return { ...spec, command, mounts, variables, network: { ...spec.network, route } };
}

function namesLoopback(pattern: string): boolean {
  return fixedAddresses(parseHostPattern(pattern).host)?.some(isLoopback) ?? false;
}
