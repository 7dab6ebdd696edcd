import type { Limits } from "../limits.ts";
import type { CostTier, PermissionType } from "../metadata/enums.ts";
import { SDK_VERSION } from "../metadata/version.ts";
import { isObject } from "../values/json.ts";
import { type Capability, readCapability } from "./capability.ts";
import { Document } from "./document.ts";
import { checkManifest } from "./manifest-rules.ts";
import {
  type HOOK_EVENTS,
  MANIFEST,
  type PLUGIN_TYPES,
  type RUNTIMES,
  runtimeFor,
  type WrittenManifest,
} from "./manifest-shape.ts";
import { readShape } from "./shape.ts";

export type { ArtifactInput, Capability } from "./capability.ts";

export const MANIFEST_FILES = ["plugin.yaml", "plugin.yml", "plugin.json"] as const;

export type PluginType = (typeof PLUGIN_TYPES)[number];
/** `mcp` is for what `wrap` makes. No written manifest can name it. */
export type Runtime = (typeof RUNTIMES)[number] | "mcp";
export type HookEvent = (typeof HOOK_EVENTS)[number];

/** Where the kernel adds a secret: `header: prefix + value`, in requests to `hosts`. With no `header`, for a placeholder. */
export interface SecretRule {
  hosts: string[];
  header: string;
  prefix: string;
}

/** How a wrapped MCP server starts. Only `files` and `command` are in its digest: the rest is the operator's word. */
export interface WrappedServer {
  /** `npm:NAME@VERSION`, or the folder that it was copied from. */
  source: string;
  /** The hash of its files. */
  files: string;
  /** Where those are in its jail. */
  folder: string;
  /** The folder of its script, relative to that. */
  scriptFolder?: string;
  command: string[];
  args: string[];
  env: Record<string, string>;
  /** A Python outside its files: the real folders to show, and the links by which it names them. */
  interpreter: { folders: string[]; links: Record<string, string> };
  /** The names of the tools that are offered. Default: all. */
  only?: string[];
}

/** What a plugin says it is, and asks for. Plain JSON, with defaults filled in. It grants nothing. */
export interface Manifest {
  id: string;
  name: string;
  version: string;
  sdkVersion: number;
  author: string;
  description: string;
  type: PluginType;
  runtime: Runtime;
  /** Relative to the plugin's folder, with forward slashes. So are the globs in `assets`. */
  entrypoint: string;
  assets: string[];
  resources: Record<string, { sha256: string }>;
  /** As asked for: the operator's ceilings are not applied here. */
  limits: { timeoutMs?: number; memoryMb?: number };
  permissions: PermissionType[];
  /** In lower case. */
  network: string[];
  programs: string[];
  api: string[];
  /** The capabilities that it may ask `ctx.call` for. Left out if there are none. */
  calls?: string[];
  secrets: Record<string, SecretRule>;
  accessRole: "research" | "trusted_evaluator";
  trustedMetrics: boolean;
  /** As written; `parseDependency` splits one. */
  dependencies: string[];
  requiredHooks: HookEvent[];
  deprecated?: string;
  tags: string[];
  useCases: string[];
  costTier: CostTier;
  costPerCallUsd: number;
  minSystemVersion: string;
  maxSystemVersion: string;
  homepage: string;
  license: string;
  createdAt?: string;
  updatedAt?: string;
  capabilities: Capability[];
  server?: WrappedServer;
}

/** Reads a manifest in YAML or JSON. Throws `INVALID_MANIFEST`, with one `file:line: cause. Fix` for each problem. */
export function parseManifest(text: string, file: string, limits: Limits): Manifest {
  const document = new Document(text, file, "INVALID_MANIFEST", limits);
  const { value } = document;
  const written = readShape(document, MANIFEST, value);
  const entries = isObject(value) && Array.isArray(value.capabilities) ? value.capabilities : [];
  const capabilities = entries.map((entry, index) => readCapability(document, entry, ["capabilities", index]));
  if (written) checkManifest(document, written, capabilities);
  document.throwProblems();
  // Nothing was reported, so every part was read.
  return toManifest(written as WrittenManifest, capabilities as Capability[]);
}

const distinct = <T>(items: T[]): T[] => [...new Set(items)];

function toManifest(written: WrittenManifest, capabilities: Capability[]): Manifest {
  const { timeout_ms: timeoutMs, memory_mb: memoryMb } = written.limits;
  return {
    id: written.id,
    name: written.name ?? written.id,
    version: written.version,
    sdkVersion: SDK_VERSION,
    author: written.author,
    description: written.description,
    type: written.type,
    runtime: runtimeFor(written),
    entrypoint: written.entrypoint,
    assets: distinct(written.assets),
    resources: written.resources,
    limits: { ...(timeoutMs && { timeoutMs }), ...(memoryMb && { memoryMb }) },
    permissions: distinct(written.permissions),
    network: distinct(written.network),
    programs: distinct(written.programs),
    api: distinct(written.api),
    ...(written.calls.length > 0 && { calls: distinct(written.calls) }),
    secrets: written.secrets,
    accessRole: written.access_role,
    trustedMetrics: written.trusted_metrics,
    dependencies: distinct(written.dependencies),
    requiredHooks: distinct(written.required_hooks),
    ...(written.deprecated && { deprecated: written.deprecated }),
    tags: distinct(written.tags),
    useCases: written.use_cases,
    costTier: written.cost_tier,
    costPerCallUsd: written.cost_per_call_usd,
    minSystemVersion: written.min_system_version,
    maxSystemVersion: written.max_system_version,
    homepage: written.homepage,
    license: written.license,
    ...(written.created_at && { createdAt: written.created_at }),
    ...(written.updated_at && { updatedAt: written.updated_at }),
    capabilities,
  };
}
