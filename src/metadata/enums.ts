export const PluginStatus = {
  DISABLED: "disabled",
  ENABLED: "enabled",
  LOADING: "loading",
  ERROR: "error",
  UPDATING: "updating",
  DEPRECATED: "deprecated",
  INITIALIZING: "initializing",
} as const;
export type PluginStatus = (typeof PluginStatus)[keyof typeof PluginStatus];

export const PluginPriority = { CRITICAL: 1000, HIGH: 100, NORMAL: 50, LOW: 10, BACKGROUND: 1 } as const;
export type PluginPriority = (typeof PluginPriority)[keyof typeof PluginPriority];

export const PermissionType = {
  FILE_READ: "file_read",
  FILE_WRITE: "file_write",
  NETWORK_ACCESS: "network_access",
  SYSTEM_CALL: "system_call",
  DATABASE_ACCESS: "database_access",
  USER_DATA_ACCESS: "user_data_access",
  LLM_CALL: "llm_call",
  VECTOR_STORE: "vector_store",
  PLUGIN_CALL: "plugin_call",
} as const;
export type PermissionType = (typeof PermissionType)[keyof typeof PermissionType];
export const PERMISSIONS: readonly PermissionType[] = Object.values(PermissionType);

/** A call costs nothing, under $0.001, up to $0.01, or more. */
export const CostTier = { FREE: "free", CHEAP: "cheap", MODERATE: "moderate", EXPENSIVE: "expensive" } as const;
export type CostTier = (typeof CostTier)[keyof typeof CostTier];
/** From the cheapest up. */
export const COST_TIERS: readonly CostTier[] = Object.values(CostTier);
