export { type Jail, type JailCommand, type JailSpec, jailCommand, type Mount, withOnly } from "./bubblewrap.ts";
export { type Diagnosis, doctor, type WallReport } from "./doctor.ts";
export { type Engine, engineSpec, FILE_BYTES, INSIDE, packageFolders } from "./engine.ts";
export { findWalls, type Walls } from "./find.ts";
export { Child, drained } from "./launcher.ts";
export { type Confined, type Exit, type LaunchOptions, launch } from "./plugin-process.ts";
export { isProgram } from "./programs.ts";
export { setupEngine } from "./setup.ts";
export type { Total, Watch } from "./watch.ts";
