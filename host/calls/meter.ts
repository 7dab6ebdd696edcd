import { GloveboxError } from "../../src/errors.ts";
import type { Budget } from "../services/context.ts";
import type { Room } from "../store/artifacts.ts";

/** What a run gives one of its calls. */
export interface Meter extends Budget {
  /** For a candidate: the ids of the only artifacts that exist for it, and its share of the run's quota. */
  candidate?: { inputs: string[]; share: Room };
}

/** For `start()`, which comes before any budget. It has no `ctx.llm`, so only a process that has escaped would ask. */
export const NO_SPENDING: Meter = {
  charge() {},
  limits: () => false,
  requireLeft() {
    throw new GloveboxError("PERMISSION_DENIED", "start() may not use the model.");
  },
};
