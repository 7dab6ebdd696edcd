import { type ErrorInfo, errorInfo, GloveboxError } from "../../src/errors.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import type { PackageSource } from "../packages/index.ts";
import { installable } from "../packages/pack.ts";
import { refuseReservedId, refuseSnapshot } from "../registry/admission.ts";
import { effectsOf } from "../registry/effects.ts";
import { manifestOf } from "../registry/entries.ts";
import { type PluginState, type Step, step } from "../registry/lifecycle.ts";
import { Names } from "../registry/names.ts";
import { type PluginRequest, requestsOf } from "../registry/requests.ts";
import { packageOptions } from "../runtimes/index.ts";
import { type InstalledVersion, newVersion } from "../store/index.ts";
import { commit, stateOf, withDecisions } from "./changing.ts";
import type { Core } from "./core.ts";
import { requireRoom } from "./enabling.ts";
import { describeUpdate, type PluginUpdate, requireCompatible } from "./update.ts";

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

export interface PackageReview extends Omit<InstalledPlugin, "needsEnable" | "failure"> {
  /** What `install` would do, a sentence each. */
  effects: string[];
  /** Why `install` would refuse it. */
  refusal: ErrorInfo | null;
  /** Why `enable` would refuse it, as things stand: a name that is taken, or a missing dependency. */
  obstacle: ErrorInfo | null;
}

async function admit({ store, limits }: Core, source: PackageSource): ReturnType<typeof installable> {
  refuseSnapshot(source);
  store.tenantUsage?.requireCpu();
  const found = await installable(source, packageOptions(store, limits));
  refuseReservedId(found.manifest);
  return found;
}

/** Every check of `install`, so that a review finds what it would. */
function planInstall({ store, registry }: Core, draft: InstalledVersion): Step {
  // Any other owner of a name can be disabled first, so that clash is for `enable` to judge.
  new Names(registry.names.plugins.filter(({ spec }) => spec.origin === "builtin" || spec.decisions.isLent)).checkFree(
    manifestOf(draft),
  );
  const planned = step(stateOf(store, draft.id), { command: "install", version: withDecisions(store, draft) });
  requireCompatible(planned.before, planned.subject);
  return planned;
}

/** @internal */
export async function review(core: Core, source: PackageSource): Promise<PackageReview> {
  const { manifest, digest } = await admit(core, source);
  // A review stores no package, and no check reads it.
  const draft = newVersion(manifest, digest, { sha256: "", size: 0 });
  const { needsEnable, failure, ...described } = describeVersion(stateOf(core.store, draft.id), draft);
  const refusal = refusalOf(() => planInstall(core, draft));
  if (refusal) return { ...described, effects: [], refusal, obstacle: null };
  const effects = effectsOf(planInstall(core, draft));
  return { ...described, effects, refusal, obstacle: refusalOf(() => requireRoom(core, manifest)) };
}

function refusalOf(check: () => unknown): ErrorInfo | null {
  try {
    check();
    return null;
  } catch (error) {
    if (error instanceof GloveboxError) return errorInfo(error);
    throw error;
  }
}

/** @internal */
export async function install(core: Core, source: PackageSource): Promise<InstalledPlugin & { effects: string[] }> {
  const { store } = core;
  const { bytes, manifest, digest } = await admit(core, source);
  return store.content.withStaged(bytes, (staged) =>
    store.write(() => {
      const taken = planInstall(core, newVersion(manifest, digest, staged));
      // Kept for a known version too, since that repairs a damaged copy.
      store.installs.keepPackage(manifest.id, staged);
      commit(store, taken);
      store.usage.requireTenantRoom();
      return { ...describeVersion(taken.after, taken.subject), effects: effectsOf(taken) };
    }),
  );
}

/** @internal */
export function describeVersion(state: PluginState, stored: InstalledVersion): InstalledPlugin {
  const { id, version, digest, failure = null } = stored;
  const manifest = manifestOf(stored);
  const requests = requestsOf(manifest);
  const needsEnable = !state.enabled || state.serving !== version;
  return { id, version, digest, manifest, requests, needsEnable, update: describeUpdate(state, stored), failure };
}
