// What a package from outside Glovebox must meet, whichever way it comes in.
import satisfies from "semver/functions/satisfies.js";
import { GloveboxError } from "../../src/errors.ts";
import { parseDependency } from "../../src/formats/dependency.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { isContainer } from "../packages/container.ts";
import type { PackageSource } from "../packages/index.ts";

/** A snapshot is free of a ZIP's limits, so only the store may hold one. */
export function refuseSnapshot(source: PackageSource): void {
  if (!(source instanceof Uint8Array) || !isContainer("snapshot", source)) return;
  const problem = "The package is not a ZIP, but a file from a Glovebox data folder";
  throw new GloveboxError("INVALID_PACKAGE", `${problem}. Make a ZIP with: glovebox pack DIR`);
}

export function refuseReservedId({ id }: Manifest): void {
  if (!/^glovebox\./i.test(id)) return;
  const problem = `The id ${id} is reserved: ids that start with "glovebox." belong to the built-in plugins`;
  throw new GloveboxError("CONFLICT", `${problem}. Choose another id.`);
}

/** Why a plugin's dependencies on other plugins are not met, however far down the fault lies. */
export function unmetDependency(manifest: Manifest, find: (id: string) => Manifest | undefined): string | undefined {
  const met = new Set<string>();
  const visit = ({ id, dependencies }: Manifest, trail: string[]): string | undefined => {
    if (trail.includes(id))
      return `its dependencies form a cycle: ${[...trail.slice(trail.indexOf(id)), id].join(" → ")}`;
    if (met.has(id)) return undefined;
    for (const { kind, name, range } of dependencies.map(parseDependency)) {
      if (kind !== "plugin") continue;
      const other = name === manifest.id ? manifest : find(name);
      if (!other) return `${id} depends on ${name}, which is not enabled. Install and enable it, or load it too`;
      if (!satisfies(other.version, range)) return `${id} depends on ${name}@${range}, but ${other.version} is enabled`;
      const problem = visit(other, [...trail, id]);
      if (problem) return problem;
    }
    met.add(id);
    return undefined;
  };
  return visit(manifest, []);
}
