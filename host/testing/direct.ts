import { type ErrorInfo, errorInfo, GloveboxError, messageOf } from "../../src/errors.ts";
import { readJsonSchema } from "../../src/formats/json-schema.ts";
import type { Capability } from "../../src/formats/manifest.ts";
import { readOptions } from "../../src/formats/options.ts";
import { type Checked, compileInputs } from "../../src/formats/schema.ts";
import { data, exactly } from "../../src/formats/shape.ts";
import { evaluationContext, forEachSide } from "../../src/protocol/evaluation.ts";
import type { Artifact } from "../../src/sdk/context.ts";
import type { Plugin, PluginResult } from "../../src/sdk/plugin.ts";
import { failedResult } from "../../src/values/result.ts";
import { namedScope } from "../../src/values/scope.ts";
import { artifactFaults, capabilityOf, checkResult, describeThrown, toJson } from "./checks.ts";
import { contextFor, type DirectOptions, fetchFor, startContext, withFetch } from "./context.ts";
import {
  mapValues,
  pathOf,
  readManifest,
  readTestFile,
  TEST_OPTIONS,
  type TestCallOptions,
  type TestPlugin,
  type TestResult,
} from "./shared.ts";
import { Shelf } from "./shelf.ts";

const OPTIONS = exactly({ ...TEST_OPTIONS, ctx: data.optional() });

/**
 * Calls your own plugin in this process, where a debugger and coverage see it. Inputs and results are checked against
 * the manifest in `folder`. There are no walls, limits or permissions, so never give it untrusted code.
 */
export async function direct(
  plugin: Plugin<never>,
  folder: string | URL,
  options: DirectOptions = {},
): Promise<TestPlugin> {
  readOptions(OPTIONS, options, "direct()");
  const path = pathOf(folder);
  const manifest = readManifest(path);
  const shelves = new Map<string, Shelf>();
  const close = async () => void (await withFetch(fetchFor(options), () => plugin.stop?.()));
  try {
    await withFetch(fetchFor(options), () => plugin.start?.(startContext(path, options)));
  } catch (cause) {
    // What stop() throws after a failed start would hide the cause.
    await close().catch(() => {});
    throw new GloveboxError("LOAD_FAILED", `start() failed: ${messageOf(cause)}`, { cause });
  }

  async function call(name: string, given: unknown, call: TestCallOptions): Promise<TestResult> {
    const capability = capabilityOf(manifest, name);
    const checked = await checkInputs(capability, JSON.parse(toJson(given, "inputs", "INVALID_INPUT")));
    const faults = [...("faults" in checked ? checked.faults : []), ...artifactFaults(capability, call)];
    if (faults.length > 0 || "faults" in checked) throw new GloveboxError("INVALID_INPUT", faults.join("\n"));

    const scope = namedScope(call).key;
    const shelf = shelves.get(scope) ?? new Shelf();
    shelves.set(scope, shelf);
    const put = (files: TestCallOptions["artifacts"] = {}, visibility: Artifact["visibility"] = "research") =>
      mapValues(files, (key, file) => {
        const { content, ...fields } = readTestFile(key, file);
        return shelf.add({ ...fields, visibility }, content);
      });
    const resolvedArtifacts = await put(call.artifacts);
    const { holdout = 0 } = call;
    const facts = { id: "test", capability: capability.id, inputs: checked.value, holdout };
    const targets = call.targets && (await put(call.targets, "evaluator_private"));
    const evaluationOf = () =>
      targets && evaluationContext({ ...facts, rows: holdout > 0 ? "feedback" : "all" }, targets);
    const [evaluation, checking] = [evaluationOf(), evaluationOf()];
    const where = { folder: path, pluginId: manifest.id, shelf };
    const ctx = contextFor(where, options, call, { resolvedArtifacts, evaluation });
    if (checking) {
      await forEachSide(checking, () => plugin.checkTargets?.({ ...ctx, evaluation: checking })).catch((cause) => {
        throw new GloveboxError("INVALID_INPUT", messageOf(cause), { cause });
      });
    }

    const began = performance.now();
    let returned: PluginResult;
    try {
      returned = await withFetch(ctx.fetch, () => plugin.execute(capability.id, checked.value as never, ctx));
    } catch (thrown) {
      return failed(describeThrown(thrown));
    }
    const { artifacts: described = [], error, ...rest } = checkResult(capability, returned);
    const producer = { plugin: manifest.id, version: manifest.version, digest: "" };
    const inputIds = Object.values(resolvedArtifacts).map(({ id }) => id);
    const artifacts: Artifact[] = [];
    for (const [index, fields] of [...described].entries()) {
      const parents = [...inputIds, ...fields.parents.flatMap((at) => artifacts[at]?.id ?? [])];
      artifacts.push(await shelf.add({ ...fields, parents, producer }, returned.artifacts?.[index]?.content ?? ""));
    }
    const durationMs = performance.now() - began;
    return { success: !error, ...rest, artifacts, logs: [], durationMs, ...(error && { error }) };
  }

  return {
    manifest,
    call: (name, inputs = {}, given = {}) => call(name, inputs, given).catch((error) => failed(errorInfo(error))),
    close,
  };
}

const failed = (error: ErrorInfo): TestResult => ({ ...failedResult(error), artifacts: [] });

async function checkInputs({ inputSchema, jsonSchema }: Capability, inputs: unknown): Promise<Checked> {
  const checked = compileInputs(jsonSchema ? undefined : inputSchema)(inputs);
  if (!jsonSchema || "faults" in checked) return checked;
  const { compileJsonSchema } = await import("../../src/formats/json-schema-check.ts");
  const { faults } = compileJsonSchema(readJsonSchema(jsonSchema).definitions)(checked.value);
  return faults.length > 0 ? { faults } : checked;
}
