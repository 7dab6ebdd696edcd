export { type Bundle, deserializeBundle, emptyBundle, mapStack, serializeBundle } from "./bundle.ts";
export type { PackageOptions, Packaging } from "./disk.ts";
export { missingPackages, openPackage, type PluginPackage } from "./open.ts";
export { pack } from "./pack.ts";
export { importsOf } from "./python.ts";
export { discover, type PackageSource } from "./source.ts";
