import { GloveboxError } from "../../src/errors.ts";
import type { Capability } from "../../src/formats/manifest.ts";
import { quote, suggest } from "../../src/formats/wording.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Artifacts } from "../store/index.ts";

export type Resolved = Record<string, ArtifactRecord>;

/** Every fault in a call's artifact inputs. `kinds` is logical name → kind, or `null` where none is known. */
export function artifactInputFaults(capability: Capability, kinds: Map<string, string | null>): string[] {
  const declared = capability.artifactInputs;
  const faults: string[] = [];
  for (const [name, kind] of kinds) {
    const input = Object.hasOwn(declared, name) ? declared[name] : undefined;
    if (!input) {
      faults.push(`${capability.id} takes no artifact ${quote(name)}. ${suggest(name, Object.keys(declared))}`);
    } else if (input.kind !== undefined && kind !== null && kind !== input.kind) {
      faults.push(`The artifact ${name} must be of kind ${quote(input.kind)}, not ${quote(kind)}.`);
    }
  }
  for (const [name, { required }] of Object.entries(declared)) {
    if (required && !kinds.has(name)) faults.push(`${capability.id} needs the artifact ${name}.`);
  }
  return faults;
}

/** Looks up a caller's artifact ids in its own scope. `fixed` are those that an evaluation supplies. */
export function resolveArtifacts(
  artifacts: Artifacts,
  capability: Capability,
  ids: Record<string, string> | undefined,
  scope: Scope,
  fixed: Resolved = {},
): Resolved {
  const resolved = new Map(Object.entries(fixed));
  for (const [name, id] of Object.entries(ids ?? {})) {
    if (id === undefined) continue;
    if (resolved.has(name)) {
      throw new GloveboxError("INVALID_INPUT", `The evaluation fixes the artifact ${name}. Leave it out.`);
    }
    if (typeof id !== "string") throw new GloveboxError("INVALID_INPUT", `artifacts.${name} must be an artifact's id.`);
    resolved.set(name, artifacts.get(id, scope));
  }
  const faults = artifactInputFaults(capability, new Map([...resolved].map(([name, { kind }]) => [name, kind])));
  if (faults.length > 0) throw new GloveboxError("INVALID_INPUT", faults.join("\n"));
  return Object.fromEntries(resolved);
}
