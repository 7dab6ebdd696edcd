import { compareVersions, SYSTEM_VERSION } from "../metadata/version.ts";
import { EVALUATION_RESULT_KIND } from "../values/artifact.ts";
import type { Capability } from "./capability.ts";
import { parseDependency } from "./dependency.ts";
import type { Document, Path } from "./document.ts";
import { readJsonSchema } from "./json-schema.ts";
import { PYTHON_ENTRYPOINT, runtimeFor, type WrittenManifest } from "./manifest-shape.ts";
import { checkWritten } from "./properties.ts";
import { located, reportRepeats } from "./shape.ts";
import { quote } from "./wording.ts";

/** The rules that tie one field of a manifest to another. A capability is `undefined` where it could not be read. */
export function checkManifest(document: Document, manifest: WrittenManifest, read: (Capability | undefined)[]): void {
  const capabilities = located(read, "capabilities").filter((entry): entry is [Capability, Path] => !!entry[0]);
  if (read.length === 0 && manifest.type !== "reasoner") {
    document.report(["capabilities"], "is missing or empty. List at least one, with an id and a description.");
  }
  reportRepeats(
    document,
    capabilities.flatMap(([{ id, aliases }, path]) => [
      [id, [...path, "id"]] as const,
      ...located(aliases, ...path, "aliases"),
    ]),
  );
  for (const [dependency, path] of located(manifest.dependencies, "dependencies")) {
    const { kind, name } = parseDependency(dependency);
    if (kind === "plugin" && name === manifest.id) document.report(path, "names the plugin itself. Remove it.");
  }
  for (const [capability, path] of capabilities) checkExample(document, manifest, capability, path);
  for (const [capability, path] of capabilities) checkJsonSchema(document, capability, path);
  checkSystemVersion(document, manifest);
  checkTargets(document, manifest);
  checkLanguage(document, manifest);
  if (manifest.type === "evaluator") checkEvaluator(document, manifest);
  else for (const [capability, path] of capabilities) checkOrdinary(document, capability, path);
}

function checkLanguage(document: Document, manifest: WrittenManifest): void {
  const runtime: string = runtimeFor(manifest);
  const isPython = runtime === "python";
  if (runtime !== "mcp" && isPython !== PYTHON_ENTRYPOINT.test(manifest.entrypoint)) {
    const fix = isPython ? "Write FILE.py or FILE.py:Class." : "Remove runtime, or write runtime: python.";
    document.report(
      ["entrypoint"],
      `is ${quote(manifest.entrypoint)}, which the runtime ${runtime} cannot run. ${fix}`,
    );
  }
  for (const [dependency, path] of located(manifest.dependencies, "dependencies")) {
    if (parseDependency(dependency).kind !== (isPython ? "npm" : "pypi")) continue;
    document.report(path, `is a package that the runtime ${runtime} cannot import. Remove it.`);
  }
}

function checkExample(document: Document, manifest: WrittenManifest, capability: Capability, path: Path): void {
  const { example, inputSchema } = capability;
  if (!example || capability.jsonSchema) return;
  // An evaluator's schema need not declare `evaluation_id`.
  const { evaluation_id: _, ...rest } = example;
  const isImplied = manifest.type === "evaluator" && !inputSchema.some(({ name }) => name === "evaluation_id");
  const schema = { type: "object", description: "", properties: inputSchema } as const;
  checkWritten(document, schema, isImplied ? rest : example, [...path, "example"]);
}

function checkJsonSchema(document: Document, { jsonSchema }: Capability, path: Path): void {
  if (!jsonSchema) return;
  const at = [...path, "json_schema"];
  if ((jsonSchema.type ?? "object") !== "object") document.report([...at, "type"], "must be object, as inputs are.");
  for (const fault of readJsonSchema(jsonSchema).faults) document.report([...at, ...fault.path], fault.problem);
}

function checkSystemVersion(document: Document, manifest: WrittenManifest): void {
  const { min_system_version: min, max_system_version: max } = manifest;
  if (compareVersions(SYSTEM_VERSION, min) < 0) {
    document.report(
      ["min_system_version"],
      `is ${min}, but the system version is ${SYSTEM_VERSION}. Upgrade Glovebox.`,
    );
  }
  if (compareVersions(SYSTEM_VERSION, max) > 0) {
    document.report(
      ["max_system_version"],
      `is ${max}, but the system version is ${SYSTEM_VERSION}. Get a newer plugin.`,
    );
  }
}

const PERMISSION_OF = {
  network: "network_access",
  programs: "system_call",
  api: "user_data_access",
  calls: "plugin_call",
} as const;

function checkTargets(document: Document, manifest: WrittenManifest): void {
  for (const key of ["network", "programs", "api", "calls"] as const) {
    if (manifest[key].length === 0 || manifest.permissions.includes(PERMISSION_OF[key])) continue;
    document.report([key], `needs the permission ${PERMISSION_OF[key]}. Add it to permissions.`);
  }
  const declared = new Set(manifest.network);
  for (const [name, { hosts }] of Object.entries(manifest.secrets)) {
    for (const [host, path] of located(hosts, "secrets", name, "hosts")) {
      if (patternsCovering(host).some((pattern) => declared.has(pattern))) continue;
      document.report(path, `is ${quote(host)}, which is not among the hosts in network. Add it there.`);
    }
  }
}

/** `a.b.c:80` gives itself, `*.b.c:80` and `*.c:80`, and each without its port. */
function patternsCovering(host: string): string[] {
  const labels = host.split(".");
  const patterns = labels.map((_, index) => (index === 0 ? host : ["*", ...labels.slice(index)].join(".")));
  return patterns.flatMap((pattern) => [pattern, pattern.replace(/:\d+$/, "")]);
}

function checkEvaluator(document: Document, manifest: WrittenManifest): void {
  if (manifest.access_role !== "trusted_evaluator") {
    document.report(["type"], 'is evaluator, which must ask for trust. Add "access_role: trusted_evaluator".');
  }
  if (!manifest.trusted_metrics) {
    document.report(["type"], 'is evaluator, whose metrics are trusted ones. Add "trusted_metrics: true".');
  }
  if (manifest.permissions.length > 0) {
    document.report(["permissions"], "must be empty for an evaluator, since it sees private data. Remove them.");
  }
}

function checkOrdinary(document: Document, capability: Capability, path: Path): void {
  const onlyEvaluators = 'applies only to a plugin with "type: evaluator". Remove it.';
  if (capability.holdout) document.report([...path, "holdout"], onlyEvaluators);
  if (capability.lowerIsBetter) document.report([...path, "lower_is_better"], onlyEvaluators);
  if (capability.diagnostics.length > 0) document.report([...path, "diagnostics"], onlyEvaluators);
  if (Object.keys(capability.failureCodes).length > 0) document.report([...path, "failure_codes"], onlyEvaluators);
  for (const [kind, at] of located(capability.artifactOutputs, ...path, "artifact_outputs")) {
    if (kind === EVALUATION_RESULT_KIND)
      document.report(at, `is ${kind}, which only an evaluation makes. Use another kind.`);
  }
}
