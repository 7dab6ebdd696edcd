import type { PermissionType } from "../../src/metadata/enums.ts";

export interface Quota {
  /** These two start again with each period, in UTC. */
  calls?: number;
  cpuMs?: number;
  per?: "minute" | "day" | "month";
  storedBytes?: number;
}

export interface TenantSettings {
  quota: Quota;
  /** The permissions that it may grant its own plugins. */
  mayGrant: PermissionType[];
  /** The ids of the operator's plugins that it may call. */
  plugins: string[];
}

/** Whose a store is. There is one such object for each time that the tenant is opened. */
export interface Tenancy {
  id: string;
  /** As they are now, or with `recent` as `Revision.recent` sees them. */
  settings(read?: "current" | "recent"): TenantSettings;
  bill(pluginId: string, cpuMs: number): void;
}
