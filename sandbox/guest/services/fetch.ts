import type { GuestCall } from "../call.ts";

/** The global `fetch`: the kernel makes the request, if the plugin may. */
export function fetchThroughKernel(call: GuestCall, request: Request): Promise<Response> {
  return call.ask("network.fetch", { url: request.url });
}
