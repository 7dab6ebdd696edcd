import { validRange as isSpecifier } from "@renovatebot/pep440";
import validRange from "semver/ranges/valid.js";
import * as z from "zod";
import { COST_TIERS, PERMISSIONS } from "../metadata/enums.ts";
import { SDK_VERSION } from "../metadata/version.ts";
import { parseDependency } from "./dependency.ts";
import { anything, fields, ID_PATTERN, id, list, matching, name, positiveInteger, table, text } from "./shape.ts";
import { quote } from "./wording.ts";

export const PLUGIN_TYPES = [
  "tool",
  "retrieval",
  "action",
  "processing",
  "domain",
  "reasoner",
  "evaluator",
  "executor",
] as const;
export const RUNTIMES = ["isolate", "worker", "python"] as const;
export const HOOK_EVENTS = [
  "system.startup",
  "system.shutdown",
  "plugin.registered",
  "plugin.unregistered",
  "plugin.executed",
  "plugin.failed",
  "call.before",
] as const;

const version = matching(
  /^(0|[1-9]\d{0,14})(\.(0|[1-9]\d{0,14})){2}$/,
  "Write MAJOR.MINOR.PATCH with no prefix, suffix or leading zero, such as 1.0.0.",
);

const HOST = /^(?:(?:\*\.)?[\w-]+(?:\.[\w-]+)*|\[[\da-f:.]+\])(?::([1-9]\d{0,4}))?$/i;
export const host = matching((value) => {
  const match = value.length <= 260 && HOST.exec(value);
  return !!match && Number(match[1] ?? 0) <= 65_535;
}, 'Write a host in ASCII with no scheme or path: api.example.com, "*.example.com" or host:port.').toLowerCase();

// ".." may also hide in a glob's alternatives, as in "{a,..}/b".
const LEAVES_FOLDER = /^!?([/\\]|[A-Za-z]:)|(^|[/\\{,(|!])\.\.($|[/\\},)|])|\p{Cc}/u;
const innerPath = matching(
  (value) => value !== "" && !LEAVES_FOLDER.test(value),
  `Give a relative path inside the plugin's folder, with no "..".`,
).transform((value) => value.replaceAll("\\", "/").replace(/^(\.\/+)+/, ""));

const dependency = matching((value) => {
  const { kind, name, range } = parseDependency(value);
  if (kind === "pypi")
    return value.length <= 512 && /^pypi:[a-z\d][\w.*+!<>=~, -]*$/i.test(value) && (range === "" || isSpecifier(range));
  const pattern = kind === "npm" ? /^(@[\w.~-]+\/)?[\w~-][\w.~-]*$/ : ID_PATTERN;
  return value.length <= 512 && pattern.test(name) && range !== "" && validRange(range) !== null;
}, "Write a plugin as id or id@range, and a package as npm:name@range or pypi:name>=1.2.");

const date = matching(
  (value) => /^\d{4}-\d\d-\d\d($|[T ])/.test(value) && !Number.isNaN(Date.parse(value)),
  "Write an ISO date, such as 2025-01-31.",
);

// These steer or frame the request, so a secret in one could leave for another place.
const FRAMING_HEADERS = /^(host|content-length|transfer-encoding|connection|upgrade|te|trailer|expect|keep-alive)$/i;
const SECRET = fields({
  hosts: list(host).refine((hosts) => hosts.length > 0, "is empty. Name the hosts that may receive the secret."),
  header: matching(
    (value) => /^[\w!#$%&'*+.^`|~-]+$/.test(value) && !FRAMING_HEADERS.test(value),
    "Name a header that carries credentials, such as Authorization or X-Api-Key.",
  ).default("Authorization"),
  prefix: matching(/^[ -~]*$/, 'Use printable ASCII, such as "Bearer ".').default(""),
});

const RESOURCE = fields({
  sha256: matching(/^[\da-f]{64}$/i, "Give the file's SHA-256 as 64 hex digits.").toLowerCase(),
});

/** A manifest as it is written. Capabilities are read one by one, in `capability.ts`. */
export const MANIFEST = fields({
  id,
  name: name.optional(),
  version,
  sdk_version: z.literal([SDK_VERSION, String(SDK_VERSION)], {
    error: ({ input }) =>
      `is ${quote(input)}, but this Glovebox runs SDK ${SDK_VERSION}. Use a plugin written for it, or upgrade Glovebox.`,
  }),
  author: text,
  description: text,
  entrypoint: innerPath,
  capabilities: list(anything),
  type: z.enum(PLUGIN_TYPES).default("tool"),
  runtime: z.enum(RUNTIMES).optional(),
  limits: fields({ timeout_ms: positiveInteger.optional(), memory_mb: positiveInteger.optional() }).prefault({}),
  permissions: list(z.enum(PERMISSIONS)),
  network: list(host),
  programs: list(matching(/^\P{Cc}+$/u, "Give a program's name or path.")),
  api: list(name),
  calls: list(id),
  secrets: table(SECRET, id),
  assets: list(innerPath),
  resources: table(RESOURCE),
  access_role: z.enum(["research", "trusted_evaluator"]).default("research"),
  trusted_metrics: z.boolean().default(false),
  dependencies: list(dependency),
  required_hooks: list(z.enum(HOOK_EVENTS)),
  deprecated: z.string("must be text. Say why, and what to use instead.").pipe(text).optional(),
  tags: list(text),
  use_cases: list(text),
  cost_tier: z.enum(COST_TIERS).default("free"),
  cost_per_call_usd: z.number().min(0, "is negative. Give 0 or more.").default(0),
  min_system_version: version.default("1.0.0"),
  max_system_version: version.default("999.0.0"),
  homepage: matching(/^$|^https?:\/\/[^\s\p{Cc}]+$/iu, "Give an address that starts with https://.").default(""),
  license: text.default("MIT"),
  created_at: date.optional(),
  updated_at: date.optional(),
});

export type WrittenManifest = z.output<typeof MANIFEST>;

/** `FILE.py` or `FILE.py:Class`. */
export const PYTHON_ENTRYPOINT = /\.py(:[\p{ID_Start}_]\p{ID_Continue}*)?$/u;

export function runtimeFor({ runtime, entrypoint }: WrittenManifest): (typeof RUNTIMES)[number] {
  return runtime ?? (PYTHON_ENTRYPOINT.test(entrypoint) ? "python" : "isolate");
}
