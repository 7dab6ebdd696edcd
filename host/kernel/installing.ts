import { GloveboxError } from "../../src/errors.ts";
import { compareManifests, type ManifestChange } from "../../src/formats/compatibility.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { inherit } from "../authority/inherit.ts";
import type { PackageSource } from "../packages/index.ts";
import { installable } from "../packages/pack.ts";
import { refuseReservedId, refuseSnapshot } from "../registry/admission.ts";
import { manifestOf } from "../registry/entries.ts";
import { Names } from "../registry/names.ts";
import { type PluginRequest, requestsOf } from "../registry/requests.ts";
import { packageOptions } from "../runtimes/index.ts";
import type { InstalledVersion, Store } from "../store/index.ts";
import type { Core } from "./core.ts";

/** A stored version, as the operator should see it before enabling it. */
export interface InstalledPlugin {
  id: string;
  version: string;
  digest: string;
  manifest: Manifest;
  requests: PluginRequest[];
  /** False when this very version is enabled already. */
  needsEnable: boolean;
  /** How it differs from the version that it would replace. */
  update: PluginUpdate | null;
  /** Why the last try to enable it failed. */
  failure: string | null;
}

export interface PluginUpdate extends ManifestChange {
  from: string;
  /** The requests that the old version did not make, or made for something else. */
  newRequests: PluginRequest[];
  /** What `keepAuthority` would not pass on, a sentence each. */
  withheld: string[];
}

export type PackageReview = Omit<InstalledPlugin, "needsEnable" | "failure">;

async function admit({ store, limits }: Core, source: PackageSource): ReturnType<typeof installable> {
  refuseSnapshot(source);
  const found = await installable(source, packageOptions(store.dataDir, limits));
  refuseReservedId(found.manifest);
  return found;
}

/** @internal */
export async function review(core: Core, source: PackageSource): Promise<PackageReview> {
  const { manifest, digest } = await admit(core, source);
  const { id, version } = manifest;
  return {
    id,
    version,
    digest,
    manifest,
    requests: requestsOf(manifest),
    update: describeUpdate(core.store, manifest),
  };
}

/** @internal */
export async function install(core: Core, source: PackageSource): Promise<InstalledPlugin> {
  const { store, registry } = core;
  const { bytes, manifest, digest } = await admit(core, source);
  const { id, version } = manifest;
  // Any other owner of a name can be disabled first, so that clash is for `enable` to judge.
  new Names(registry.names.plugins.filter(({ spec }) => spec.origin === "builtin")).checkFree(manifest);
  const staged = await store.content.stage(bytes);
  try {
    return await store.write(() => {
      const stored = store.installs.add({ id, version, digest, package: staged, manifest });
      const described = describeVersion(store, stored);
      requireCompatible(described);
      return described;
    });
  } finally {
    await staged.discard();
  }
}

/** @internal */
export function describeVersion(store: Store, stored: InstalledVersion): InstalledPlugin {
  const { id, version, digest, failure = null } = stored;
  const { enabled, serving } = store.installs.get(id);
  const manifest = manifestOf(stored);
  const requests = requestsOf(manifest);
  const needsEnable = !enabled || serving !== version;
  return { id, version, digest, manifest, requests, needsEnable, update: describeUpdate(store, manifest), failure };
}

/** `null` if no other version serves. */
function describeUpdate(store: Store, manifest: Manifest): PluginUpdate | null {
  const serving = store.installs.find(manifest.id)?.serving;
  if (!serving || serving === manifest.version) return null;
  const old = store.installs.version(manifest.id, serving);
  const known = new Set(requestsOf(manifestOf(old)).map(({ text }) => text));
  return {
    from: serving,
    ...compareManifests(manifestOf(old), manifest),
    newRequests: requestsOf(manifest).filter(({ text }) => !known.has(text)),
    withheld: inherit(store.decisions.get(old), manifestOf(old), manifest).withheld,
  };
}

/** @internal */
export function requireCompatible({ id, version, update }: InstalledPlugin): void {
  if (!update || update.isMajor || update.breaking.length === 0) return;
  const major = Number.parseInt(update.from, 10) + 1;
  throw new GloveboxError(
    "INVALID_PACKAGE",
    `${id} ${version} would break callers of ${update.from}:\n${update.breaking.join("\n")}\n` +
      `That needs a new major version. Its author must release it as ${major}.0.0, or undo the change.`,
  );
}

/** @internal */
export async function remove(core: Core, id: string): Promise<{ id: string; versions: string[] }> {
  const { store, registry, services } = core;
  requireInstalled(core, id);
  const plugin = registry.names.plugin(id);
  const { versions, keys } = await store.write(() => {
    const versions = store.installs.remove(id);
    const keys = new Set(versions.flatMap(({ storeKey, formerKeys = [] }) => [storeKey, ...formerKeys]));
    for (const storeKey of keys) store.passingStores.add(storeKey);
    return { versions, keys };
  });
  await registry.announce();
  for (const storeKey of keys) await services.eraseStores({ storeKey });
  // Calls in flight may write again, and a run may hold the plugin for hours, so this is not waited for.
  const closed = plugin?.isClosing ? plugin.close() : Promise.resolve();
  // What fails stays listed, for `close()`.
  closed.then(() => services.erasePassing(keys)).catch(() => {});
  return { id, versions: versions.map(({ version }) => version) };
}

/** @internal */
export function requireInstalled({ store, registry }: Core, id: string): void {
  if (typeof id !== "string") throw new GloveboxError("INVALID_INPUT", "A plugin's id must be text.");
  const origin = registry.names.plugin(id)?.spec.origin;
  if (origin === undefined || store.installs.find(id)) return;
  const how = origin === "builtin" ? "is built in" : "was loaded by its path";
  throw new GloveboxError("INVALID_INPUT", `${id} ${how}. This works only for an installed plugin.`);
}
