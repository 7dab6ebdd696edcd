export type { CallHandler, Failed, Outcome, ProcessPlan, Served } from "./call.ts";
export type { Listener, Wire } from "./channel.ts";
export type { WarmParents } from "./parents.ts";
export type { Pool } from "./pool.ts";
export { Supervisor } from "./supervisor.ts";
