import type { CallContext } from "../services/context.ts";
import type { ProcessPlan } from "../supervisor/index.ts";

/** What a runtime adds to a call, if its jail depends on the call's scope. */
export interface Driver {
  plan(call: CallContext): Promise<ProcessPlan>;
  /** False if the runtime's usual process will do. */
  needsPlan?(call: CallContext): boolean;
  /** Turns what the process answered to `execute` into a plugin's result. */
  adapt?(value: unknown, call: CallContext): unknown;
  /** The call can change things without asking the kernel, so it must not run twice. */
  writesUnseen?(call: CallContext): boolean;
  /** Runs once the process has answered or died. What it throws becomes the call's error. */
  afterCall?(call: CallContext): Promise<void> | undefined;
}
