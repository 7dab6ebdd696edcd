export {
  identityFiles,
  type Jail,
  type JailCommand,
  type JailSpec,
  jailCommand,
  type Mount,
  USER,
  withOnly,
} from "./bubblewrap.ts";
export { type Diagnosis, doctor, type WallReport } from "./doctor.ts";
export { type Engine, engineSpec, FILE_BYTES, INSIDE, packageFolders } from "./engine.ts";
export { findWalls, type Walls } from "./find.ts";
export { Child, drained } from "./launcher.ts";
export type { OnListener } from "./listener.ts";
export { Confined, type Exit, type LaunchOptions, launch, launchAhead, type Walled } from "./plugin-process.ts";

export { findPython, PYTHON_DIR, type PythonEnvironment, pythonChoice, pythonSpec } from "./python.ts";
export { setupEngine } from "./setup.ts";
export { WarmParent } from "./warm-parent.ts";
export { isResting, pidsOf, type Total, type Watch } from "./watch.ts";
