// How a version differs from the one that it would replace.
import { GloveboxError } from "../../src/errors.ts";
import { compareManifests, type ManifestChange } from "../../src/formats/compatibility.ts";
import { changedTools, type ToolChange, toolsOf } from "../../src/formats/server.ts";
import { inherit } from "../authority/inherit.ts";
import { cautionsOf } from "../registry/effects.ts";
import { manifestOf } from "../registry/entries.ts";
import { decisionsOf, hasServed, type PluginState, versionOf } from "../registry/lifecycle.ts";
import { type PluginRequest, requestsOf } from "../registry/requests.ts";
import type { InstalledVersion } from "../store/index.ts";

export interface PluginUpdate extends ManifestChange {
  from: string;
  /** A sentence for another `author`, and one for a lower version. */
  cautions: string[];
  /** The requests that the old version did not make, or made for something else. */
  newRequests: PluginRequest[];
  /** What `keepAuthority` would not pass on, a sentence each. */
  withheld: string[];
  /** Of a wrapped server: how its tools' definitions differ. */
  changedTools: ToolChange[];
}

/** `null` if no other version serves. @internal */
export function describeUpdate(state: PluginState, next: InstalledVersion): PluginUpdate | null {
  if (state.serving === null || state.serving === next.version) return null;
  const serving = versionOf(state, state.serving);
  const [old, manifest] = [manifestOf(serving), manifestOf(next)];
  const known = new Set(requestsOf(old).map(({ text }) => text));
  return {
    from: serving.version,
    ...compareManifests(old, manifest),
    cautions: cautionsOf(old, manifest),
    newRequests: requestsOf(manifest).filter(({ text }) => !known.has(text)),
    withheld: inherit(decisionsOf(serving), old, manifest).withheld,
    changedTools: changedTools(toolsOf(old), toolsOf(manifest)),
  };
}

/** @internal */
export function requireCompatible(state: PluginState, next: InstalledVersion): void {
  const update = describeUpdate(state, next);
  // A server's author never agreed to the rule about major versions.
  if (!update || next.manifest.server || update.isMajor || update.breaking.length === 0) return;
  const { id, version } = next;
  const major = Number.parseInt(update.from, 10) + 1;
  const fix = hasServed(next)
    ? `To return to it even so, run: glovebox plugins enable ${id} --for-version ${version}`
    : `That needs a new major version. Its author must release it as ${major}.0.0, or undo the change.`;
  throw new GloveboxError(
    "INVALID_PACKAGE",
    `${id} ${version} would break callers of ${update.from}:\n${update.breaking.join("\n")}\n${fix}`,
  );
}
