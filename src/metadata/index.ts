export { CostTier, PermissionType, PluginPriority, PluginStatus } from "./enums.ts";
export { type AnthropicTool, type OpenAiTool, PluginMetadata, type PluginMetadataFields } from "./plugin-metadata.ts";
export { type ObjectSchema, SchemaProperty, type SchemaPropertyFields } from "./schema-property.ts";
export { SDK_VERSION, SYSTEM_VERSION } from "./version.ts";
