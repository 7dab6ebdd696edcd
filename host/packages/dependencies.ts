import satisfies from "semver/functions/satisfies.js";
import { type Dependency, parseDependency } from "../../src/formats/dependency.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import type { PluginPackage } from "./open.ts";
import { quoted } from "./refusal.ts";

export function npmDependencies(manifest: Manifest): Dependency[] {
  return manifest.dependencies.map(parseDependency).filter(({ kind }) => kind === "npm");
}

/** One sentence, with its mend, for each `npm:` dependency that is not met. It never installs. */
export async function missingPackages(pkg: Pick<PluginPackage, "manifest" | "versionOf">): Promise<string[]> {
  return npmDependencies(pkg.manifest).flatMap(({ name, range }) => {
    const version = pkg.versionOf(name);
    if (version !== undefined && satisfies(version, range, { includePrerelease: range === "*" })) return [];
    const found = version === undefined ? "it is not installed" : `${quoted(version)} is installed`;
    return [
      `${pkg.manifest.id} needs the npm package ${name}@${range}, but ${found}. Install it in the plugin's folder.`,
    ];
  });
}
