// Leads Node's TCP sockets to the gateway, whichever client opens them. It is a convenience, and no wall.
import { readFileSync, writeSync } from "node:fs";
import { isIPv6, Socket, type TcpNetConnectOpts } from "node:net";
import { AUTHORITY_PATH, QUIET_HEADER, REACH_PATH, ROUTE_HOST, ROUTE_PORT } from "../../src/protocol/route.ts";

const ROUTE = { host: ROUTE_HOST, port: ROUTE_PORT };
const LOOPBACK = /^(localhost|glovebox|127(\.\d+){3}|0\.0\.0\.0|::1?|::ffff:127\..*)$/i;

/** What Node's sockets have beyond their documented parts. */
interface Inner {
  connecting: boolean;
  _undestroy(): void;
  _handle: { fd: number; _secureContext?: { context: { addCACert(pem: string): void } } } | null;
}

const connect = Socket.prototype.connect as (this: Socket, ...args: unknown[]) => Socket;
let authority: string | undefined;

export function routeSockets(): void {
  Socket.prototype.connect = function (this: Socket, ...args: unknown[]): Socket {
    // `net.connect` passes its arguments as one list.
    const given: unknown[] = Array.isArray(args[0]) ? args[0] : args;
    const [first, second] = given;
    const options = typeof first === "object" ? first : { port: first, host: typeof second === "string" && second };
    const { path, ...to } = Object(options) as TcpNetConnectOpts & { path?: string };
    const [host, port] = [to.host || "localhost", Number(to.port)];
    if (path || !(port > 0) || (LOOPBACK.test(host) && isListening(port))) return connect.apply(this, args);

    const inner = this as unknown as Inner;
    if (this.destroyed) inner._undestroy();
    inner.connecting = true;
    const onConnect = given.findLast((each) => typeof each === "function");
    if (onConnect) this.once("connect", onConnect as () => void);
    lead(this, `${isIPv6(host) ? `[${host}]` : host}:${port}`).catch((error) => this.destroy(error));
    return this;
  };
}

async function lead(socket: Socket, target: string): Promise<void> {
  const inner = socket as unknown as Inner;
  await ask(REACH_PATH + target);
  if (inner._handle?._secureContext) authority ??= await ask(AUTHORITY_PATH);
  if (socket.destroyed) return;
  // Even a client that brings its own authorities meets only the gateway, which verifies the real server.
  inner._handle?._secureContext?.context.addCACert(authority as string);
  // Past the socket's own queue, and beneath its TLS.
  const announce = () => writeSync(inner._handle?.fd ?? -1, `CONNECT ${target} HTTP/1.1\r\n${QUIET_HEADER}: 1\r\n\r\n`);
  connect.call(socket.prependOnceListener("connect", announce), ROUTE);
}

async function ask(path: string): Promise<string> {
  const socket = connect.call(new Socket(), ROUTE).setEncoding("utf8");
  socket.write(`GET ${encodeURI(path).replace(/%5B(.*)%5D/, "[$1]")} HTTP/1.0\r\n\r\n`);
  let reply = "";
  for await (const text of socket) reply += text;
  const body = reply.slice(reply.indexOf("\r\n\r\n") + 4);
  if (reply.startsWith("HTTP/1.1 200")) return body;
  throw Object.assign(new Error(body.trim()), {
    code: /\(limits\.|can have/.test(body) ? "LIMIT_EXCEEDED" : "PERMISSION_DENIED",
  });
}

/** Whether a server in this jail has the port. If none has, `localhost` means the host's. */
function isListening(port: number): boolean {
  const listening = new RegExp(`:${port.toString(16).padStart(4, "0")} 0+:0000 0A `, "i");
  return (
    port === ROUTE_PORT ||
    ["tcp", "tcp6"].some((table) => {
      try {
        return listening.test(readFileSync(`/proc/net/${table}`, "latin1"));
      } catch {
        return false;
      }
    })
  );
}
