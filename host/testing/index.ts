// The export `glovebox/testing`.
export type { DirectOptions } from "./context.ts";
export { direct } from "./direct.ts";
export { type SandboxedPlugin, type SandboxOptions, sandboxed } from "./sandboxed.ts";
export type { StandInModel, TestCallOptions, TestFile, TestOptions, TestPlugin, TestResult } from "./shared.ts";
