// The piscina task of every thread.
import { createRequire } from "node:module";
import { hostname } from "node:os";
import type { Assignment } from "../crossing.ts";
import { Instance } from "./instance.ts";
import { explainOffline } from "./offline.ts";
import { captureOutput } from "./output.ts";

/** It never settles: a thread that has held an instance is ended, not used again. */
export default function serve(assignment: Assignment): Promise<never> {
  const { guest } = new Instance(assignment);
  captureOutput((level, text) => guest.log(level, text));
  globalThis.fetch = async (input, init) => guest.fetch(new Request(input, init));
  process.argv = ["node", "plugin"];
  if (assignment.setup.hasRoute) createRequire(__filename)("../route/node.cjs");
  else if (hostname() === "glovebox") explainOffline();
  return new Promise(() => {});
}
