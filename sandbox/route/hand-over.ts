import { once } from "node:events";
import { createServer, type Server } from "node:net";
import { ROUTE_HOST, ROUTE_PORT } from "../../src/protocol/route.ts";

/**
 * Gives the kernel a socket that listens on the jail's loopback, so that no relay has to run here. No untrusted code
 * may run before this settles: until the kernel has hung up, it believes what comes over Node's IPC channel.
 */
export async function handOver(): Promise<void> {
  // With `execArgv`, a thread or a fork inherits the flag that runs this.
  process.execArgv = process.execArgv.filter((flag) => !flag.endsWith("/handover.mjs"));
  const listener = createServer().listen(ROUTE_PORT, ROUTE_HOST);
  await once(listener, "listening");
  process.send?.(0, (listener as unknown as { _handle: Server })._handle);
  await once(process, "disconnect");
  listener.close();
  // A server would take itself for the child of another Node.
  process.send = undefined;
}
