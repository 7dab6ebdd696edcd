import type { PackageSource } from "../packages/index.ts";
import { installable } from "../packages/pack.ts";
import { refuseReservedId, refuseSnapshot } from "../registry/admission.ts";
import { requestsOf } from "../registry/requests.ts";
import type { InstalledVersion } from "../store/index.ts";
import type { Core } from "./core.ts";
import { describeVersion, type InstalledPlugin } from "./installing.ts";

export type PackageReview = Omit<InstalledPlugin, "needsEnable" | "failure">;

/** @internal */
export async function review({ store, limits }: Core, source: PackageSource): Promise<PackageReview> {
  refuseSnapshot(source);
  const { manifest, digest } = await installable(source, { dataDir: store.dataDir, limits });
  refuseReservedId(manifest);
  const { id, version } = manifest;
  const unstored = { id, version, digest, manifest };
  // A description reads no more of a version than these fields.
  const asIfStored = unstored as unknown as InstalledVersion;
  const update = store.installs.find(id) ? describeVersion(store, asIfStored).update : null;
  return { ...unstored, requests: requestsOf(manifest), update };
}
