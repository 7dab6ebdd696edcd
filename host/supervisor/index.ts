export { CANCELLED, type CallHandler, type Failed, type Outcome, type Served, type Task } from "./call.ts";
export type { Pool } from "./pool.ts";
export type { Program } from "./program.ts";
export { type Launcher, Supervisor } from "./supervisor.ts";
