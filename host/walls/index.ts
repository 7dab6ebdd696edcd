export { bubblewrapArguments, type Mount } from "./bubblewrap.ts";
export { FILE_BYTES, type LaunchOptions } from "./command.ts";
export { type Diagnosis, doctor, type WallReport } from "./doctor.ts";
export type { Engine } from "./engine.ts";
export { findWalls, type Walls } from "./find.ts";
export type { Jail } from "./jail.ts";
export { type Confined, type Exit, launch } from "./launch.ts";
export { setupEngine } from "./setup.ts";
