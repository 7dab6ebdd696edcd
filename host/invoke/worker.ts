// How a worker plugin that declares `network_access` gets its process: the usual one, with a route to the gateway.
import { gatewayFor, hasRoute } from "../services/network/route.ts";
import type { Driver } from "./driver.ts";

export const driver: Driver = {
  needsPlan: hasRoute,
  plan: async (call) => ({ route: (live) => gatewayFor(call, live) }),
};
