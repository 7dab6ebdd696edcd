import { subscribe } from "node:diagnostics_channel";
import { errorMonitor } from "node:events";
import type { Socket } from "node:net";
import { OFFLINE } from "../../../src/protocol/route.ts";

const NO_WAY_OUT = ["ECONNREFUSED", "ENETUNREACH", "EAI_AGAIN", "ENOTFOUND"];

/** In a jail with no route, Node's own error names the host but not the cause. This loads none of Node's network code. */
export function explainOffline(): void {
  subscribe("net.client.socket", (message) => {
    (message as { socket: Socket }).socket.once(errorMonitor, (error: NodeJS.ErrnoException) => {
      if (NO_WAY_OUT.includes(error.code ?? "")) error.message = `${error.message || error.code}. ${OFFLINE}`;
    });
  });
}
