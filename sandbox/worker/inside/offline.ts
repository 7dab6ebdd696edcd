import { subscribe } from "node:diagnostics_channel";
import { type EventEmitter, errorMonitor } from "node:events";
import { OFFLINE } from "../../../src/protocol/route.ts";

const NO_WAY_OUT = ["ECONNREFUSED", "ENETUNREACH", "EAI_AGAIN", "ENOTFOUND"];

/** In a jail with no route, Node's own error names the host but not the cause. This loads none of Node's network code. */
export function explainOffline(): void {
  subscribe("net.client.socket", (message) => {
    (message as { socket: EventEmitter }).socket.once(errorMonitor, (error: NodeJS.ErrnoException) => {
      if (NO_WAY_OUT.includes(error.code ?? "")) error.message = `${error.message || error.code}. ${OFFLINE}`;
    });
  });
}
