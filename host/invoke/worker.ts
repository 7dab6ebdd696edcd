// How a worker plugin that declares `network_access` gets its process: the usual one, with a route to the gateway.
import { launch } from "../jail/index.ts";
import { runtimeOf } from "../runtimes/index.ts";
import { gatewayFor, hasRoute } from "../services/network/route.ts";
import type { Driver } from "./driver.ts";

export const driver: Driver = {
  needsPlan: hasRoute,
  plan: async (call) => ({
    launch(live) {
      const options = { ...runtimeOf(call.plugin.manifest).start, runtime: "worker", jailed: true };
      return launch(call.environment.walls(), { ...options, onListener: gatewayFor(call, live) });
    },
  }),
};
