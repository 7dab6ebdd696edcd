// The package's main export.
export { ERROR_CODES, type ErrorCode, type ErrorInfo, GloveboxError } from "../../src/errors.ts";
export type { LlmOptions } from "../../src/formats/llm.ts";
export type { Capability, HookEvent, Manifest, PluginType, Runtime, SecretRule } from "../../src/formats/manifest.ts";
export type { Property, SchemaType, ValueSchema } from "../../src/formats/schema.ts";
export { DEFAULT_LIMITS, type Limits } from "../../src/limits.ts";
export * from "../../src/metadata/index.ts";
export type { LogLevel } from "../../src/protocol/shims.ts";
export type { ArtifactRecord, ArtifactType, Producer, Visibility } from "../../src/values/artifact.ts";
export type { ScoreBasis } from "../../src/values/holdout.ts";
export type { Json, JsonObject } from "../../src/values/json.ts";
export type { CallResult, LogLine } from "../../src/values/result.ts";
export type { Who } from "../../src/values/scope.ts";
export type { Grant, GrantOption } from "../authority/grants.ts";
export type { CallEvent, Hook, HookEvents, HookName, PluginEvent } from "../calls/hooks.ts";
export type { CallOptions } from "../calls/options.ts";
export type { Receipt } from "../evaluations/receipts/envelope.ts";
export { type ReceiptEvaluation, type ReceiptStatement, verifyReceipt } from "../evaluations/receipts/statement.ts";
export type { PackageSource } from "../packages/index.ts";
export type { LoadOptions, PluginEntry, PluginOptions } from "../registry/entries.ts";
export type { PluginConfig } from "../registry/settings.ts";
export type { RunReport, RunSummary, StepReport, Verdict } from "../runs/report.ts";
export type { RunOptions } from "../runs/runner.ts";
export type { ApiContext, ApiFunction } from "../services/context.ts";
export type {
  ArtifactQuery,
  EventQuery,
  InspectedArtifact,
  InspectOptions,
  Page,
  PageQuery,
  RunStatus,
  StoredEvent,
} from "../store/index.ts";
export { TOOL_FORMATS, type ToolDescriptors, type ToolFormat } from "../tools/describe.ts";
export { ARTIFACT_URI } from "../tools/names.ts";
export type { WithheldType } from "../tools/offer.ts";
export { type ToolReplies, toolResult } from "../tools/reply.ts";
export type { ArtifactInput, Artifacts, Content } from "./artifacts.ts";
export type { KernelOptions } from "./core.ts";
export type { Pruned } from "./erase.ts";
export type * from "./evaluations.ts";
export type { PluginHandle } from "./handle.ts";
export type * from "./inspect.ts";
export { Kernel } from "./kernel.ts";
export type * from "./plugins.ts";
export type * from "./receipts.ts";
export type * from "./runs.ts";
export type * from "./scorer.ts";
export type * from "./secrets.ts";
export type * from "./tenant.ts";
export type * from "./tenants.ts";
export type * from "./tokens.ts";
export type { CallToolOptions, Selection, SelectOptions, ToolOptions } from "./tools.ts";
export type * from "./usage.ts";
