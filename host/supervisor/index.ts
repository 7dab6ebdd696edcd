export type { CallHandler, Failed, Outcome, Served } from "./call.ts";
export type { Pool } from "./pool.ts";
export { Supervisor } from "./supervisor.ts";
