export { type Bundle, deserializeBundle, serializeBundle } from "./bundle.ts";
export { missingPackages } from "./dependencies.ts";
export { discover } from "./discover.ts";
export type { PackageOptions, Packaging } from "./disk.ts";
export { openPackage, type PluginPackage } from "./open.ts";
export { pack } from "./pack.ts";
export type { PackageSource } from "./source.ts";
export { mapStack } from "./stack.ts";
