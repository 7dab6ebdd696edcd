import type { PackageSource } from "../packages/index.ts";
import { installable } from "../packages/pack.ts";
import { refuseReservedId, refuseSnapshot } from "../registry/admission.ts";
import { requestsOf } from "../registry/requests.ts";
import { packageOptions } from "../runtimes/index.ts";
import type { Core } from "./core.ts";
import { describeUpdate, type InstalledPlugin } from "./installing.ts";

export type PackageReview = Omit<InstalledPlugin, "needsEnable" | "failure">;

/** @internal */
export async function review({ store, limits }: Core, source: PackageSource): Promise<PackageReview> {
  refuseSnapshot(source);
  const { manifest, digest } = await installable(source, packageOptions(store.dataDir, limits));
  refuseReservedId(manifest);
  const { id, version } = manifest;
  return { id, version, digest, manifest, requests: requestsOf(manifest), update: describeUpdate(store, manifest) };
}
