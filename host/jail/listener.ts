// A jail has no interface but its own loopback. Its way out is a socket that listens there, and that the kernel holds.
import type { ChildProcess } from "node:child_process";
import { createServer, type Server } from "node:net";

/** Serves a jail's listener, and closes it when the jail has `ended`. */
export type OnListener = (listener: Server, ended: Promise<unknown>) => void;

export interface JailRoute {
  /** The listener comes over Node's IPC channel. A warm parent's children each send one, with their `number`. */
  onListener(listener: Server, ended: Promise<unknown>, number: number): void;
  /** A command that sends it, and ends, before the jail's own command starts. Default: that command sends it. */
  handover?: string[] | undefined;
}

/** Node believes what comes over its IPC channel. So the kernel hangs up before untrusted code can write to it. */
export function receiveListeners(child: ChildProcess, route: JailRoute, isParent: boolean): void {
  const ended = new Promise((resolve) => child.once("exit", resolve));
  child.channel?.unref();
  child.on("message", (number, handle) => {
    if (!isParent && child.connected) child.disconnect();
    if (!handle) return;
    const listener = Object.assign(createServer(), { _handle: handle });
    // In a worker of node:cluster, `listen(handle)` would ask the primary for another socket.
    (listener as unknown as { _listen2(...args: unknown[]): void })._listen2(null, -1, -1);
    route.onListener(listener.on("error", () => {}).unref(), ended, Number(number));
  });
}
