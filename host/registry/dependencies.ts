import satisfies from "semver/functions/satisfies.js";
import { parseDependency } from "../../src/formats/dependency.ts";
import type { Manifest } from "../../src/formats/manifest.ts";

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
