// A job that is one call of a packed plugin, by a kernel on the node.

import { cp, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import * as z from "zod";
import { ERROR_CODES, type ErrorInfo, errorInfo, GloveboxError } from "../../src/errors.ts";
import { KiB, type Limits } from "../../src/limits.ts";
import { LOG_LEVELS } from "../../src/protocol/messages.ts";
import type { Job } from "../../src/sdk/executor.ts";
import type { Scope } from "../../src/values/scope.ts";
import { cut } from "../../src/values/text.ts";
import { engineSpec, findPython, INSIDE, withOnly } from "../jail/index.ts";
import type { LoadedPlugin, PreparedPlugin, Route } from "../registry/plugin.ts";
import { timeZoneOf } from "../registry/settings.ts";
import { runtimeOf } from "../runtimes/index.ts";
import type { Resolved } from "../services/artifact-inputs.ts";
import { pythonOf, type ServiceEnvironment } from "../services/context.ts";
import { readJson } from "../services/json.ts";
import { type ContentRef, type NewArtifact, Store } from "../store/index.ts";
import { cacheDir, PACKAGE_ROOT } from "../store/layout.ts";
import { collect, inTurns } from "../store/turns.ts";
import type { JobFolder } from "./folder.ts";
import { jailOnNode } from "./launcher.ts";
import type { Ending, Harvest, Stage, Work } from "./work.ts";

/** Beyond the plugin's own deadline: for starting a kernel, bundling, and copying artifacts. */
const SPARE_SECONDS = 300;

/** In the job's workspace: the store that holds its artifact inputs, and its outputs by their hashes. */
const [STAGED_STORE, OUTPUTS] = ["store", "data/content"];

/**
 * What `glovebox call` does. Its flags could not carry a step's settings, or its artifacts with all their fields.
 * SQLite's write-ahead log does not work on a network file system, so the store is used only on the node's own disk.
 */
const CALL = `import { cpSync, mkdirSync, readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { GloveboxError, Kernel } from ${JSON.stringify(pathToFileURL(join(PACKAGE_ROOT, "dist", "index.js")))};
const { opening, capability, inputs, options } = JSON.parse(readFileSync("call.json", "utf8"));
const dataDir = readFileSync("../control/local", "utf8");
if (!dataDir) throw new Error("No folder can be made in /tmp on the node. Make room there.");
cpSync("${STAGED_STORE}", dataDir, { recursive: true });
async function call(kernel) {
  const result = await kernel.call(capability, inputs, options);
  mkdirSync("${OUTPUTS}", { recursive: true });
  for (const { id, sha256 } of result.artifacts) {
    await writeFile("${OUTPUTS}/" + sha256, await kernel.artifacts.stream(id, { runId: options.runId }));
  }
  return result;
}
const result = await Kernel.open({ ...opening, dataDir }).then(
  (kernel) => call(kernel).finally(() => kernel.close()),
  (error) => (error instanceof GloveboxError ? { error: { code: error.code, message: error.message } } : Promise.reject(error)),
);
console.log(JSON.stringify(result));
process.exitCode = result.success ? 0 : 1;
`;

/** Where a contract has placed an ordinary plugin's step. */
export interface Placement {
  executor: LoadedPlugin;
  /** The plugin as a ZIP. */
  packed: ContentRef;
  resources: Job["resources"];
}

export interface PlacedCall extends Placement {
  route: Route;
  plugin: PreparedPlugin;
  scope: Scope;
  /** As JSON text. */
  inputs: string;
  artifacts: Resolved;
}

export function placedWork(environment: ServiceEnvironment, call: PlacedCall): Work {
  const { limits, walls } = environment;
  const { route, plugin, scope, inputs, packed, resources } = call;
  const { settings } = plugin;
  const command: Job["command"] = [process.execPath, "call.mjs"];
  const timeoutSeconds = Math.ceil(settings.timeoutMs / 1000) * (1 + settings.retries) + SPARE_SECONDS;

  return {
    job: { command, outputs: [], env: {}, inputs: ["call.mjs", "call.json", "plugin.zip"], timeoutSeconds, resources },
    needsLaunch: true,
    folders: () => [],

    async stageInputs(folder) {
      // The plugin has been accepted here, perhaps as a folder, to which a ZIP's limits do not apply.
      const zip = { zipBytes: 2 * limits.packageBytes, zipUnpackedBytes: 2 * limits.packageBytes, zipFiles: 65_535 };
      const { python: _, ...config } = settings;
      // The node has another working folder and fewer variables, so there a shim could choose another Python.
      const isPython = runtimeOf(plugin.manifest).packaging?.language === "python";
      const python = isPython ? (await findPython(pythonOf(environment, plugin))).executable : undefined;
      const plugins = [
        { path: "plugin.zip", python, config: { ...config, timeZone: timeZoneOf(plugin.manifest, settings) } },
      ];
      const opening = { limits: { ...limits, ...zip }, plugins };
      const options = { runId: scope.runId, artifacts: await stageStore(environment, call, folder) };
      const order = { opening, capability: route.capability.id, inputs: JSON.parse(inputs), options };
      await folder.stage("call.mjs", CALL);
      await folder.stage("call.json", JSON.stringify(order));
      await folder.stage("plugin.zip", packed);
    },

    // That kernel jails the plugin itself. It would run an isolate with no jail too, so the probe rules that out.
    async commands() {
      const { engine, jail } = walls();
      const { PATH, GLOVEBOX_NODE } = process.env;
      const env = withOnly({
        ...(PATH && { PATH }),
        ...(GLOVEBOX_NODE && { GLOVEBOX_NODE }),
        GLOVEBOX_CACHE_DIR: cacheDir(),
      });
      const { words, inputs } = jailOnNode(jail, { ...engineSpec(engine), command: [INSIDE.node, "-e", "0"] });
      return { probe: { words: [...env, ...words], inputs }, command: [...env, ...command], needsLocalFolder: true };
    },

    harvest: (folder, ending, stage) => readResult(call, limits, folder, ending, stage),
  };
}

/** The store is made on this machine's own disk, and copied to the shared one once it is closed. */
async function stageStore(environment: ServiceEnvironment, call: PlacedCall, { files }: JobFolder) {
  const local = await mkdtemp(join(tmpdir(), "glovebox-"));
  try {
    const ids = await copyArtifacts(environment, call, local);
    await cp(local, join(files, STAGED_STORE), { recursive: true });
    return ids;
  } finally {
    await rm(local, { recursive: true, force: true });
  }
}

/** Makes the node's data folder, with the step's artifacts and no others. Gives their ids there, by input name. */
async function copyArtifacts({ store, limits }: ServiceEnvironment, { artifacts, scope }: PlacedCall, dataDir: string) {
  const there = await Store.open(dataDir, limits);
  try {
    const ids = new Map<string, string | undefined>();
    for (const record of Object.values(artifacts)) {
      if (ids.has(record.id)) continue;
      const { name, type, kind, mediaType, metadata, producer } = record;
      await there.content.withStaged(store.artifacts.stream(record), async (content) => {
        const [copy] = await there.write(() =>
          there.artifacts.add([{ name, type, kind, mediaType, metadata, producer, content }], scope),
        );
        ids.set(record.id, copy?.id);
      });
    }
    return Object.fromEntries(Object.entries(artifacts).map(([name, { id }]) => [name, ids.get(id)]));
  } finally {
    await there.close();
  }
}

/** From this kernel, these codes would mean that the run's own store, budget or operator had stopped the step. */
const RESERVED_CODES = ["STORE_FAILED", "BUDGET_EXCEEDED", "CANCELLED", "EVALUATION_FAILED"];

/** The result that the node prints. The fields that are a plugin's go through the plugin's own check. */
const PRINTED = z.object({
  metrics: z.unknown().optional(),
  observations: z.unknown().optional(),
  resourceUsage: z.unknown().optional(),
  artifacts: z
    .array(z.looseObject({ id: z.string(), sha256: z.string().regex(/^[0-9a-f]{64}$/), parents: z.array(z.string()) }))
    .default([]),
  logs: z.array(z.object({ level: z.enum(LOG_LEVELS), message: z.string() })).default([]),
  error: z
    .object({
      code: z.enum(ERROR_CODES),
      message: z.string(),
      pluginCode: z.string().optional(),
      stack: z.string().optional(),
    })
    .optional(),
});

/** What comes back from the node is trusted no more than a plugin is. */
async function readResult(
  { route, plugin, scope }: PlacedCall,
  limits: Limits,
  folder: JobFolder,
  ending: Ending,
  stage: Stage,
): Promise<Harvest> {
  const invalid = (problem: string) => new GloveboxError("INVALID_RESULT", cut(problem, limits.errorBytes));
  if (ending.error) return { drafts: [], error: ending.error };
  // Escapes make the text longer than the values that it holds.
  const valueBytes = 2 * limits.valueBytes + 16 * limits.logBytes;
  const text = await folder.readText("control", "stdout.txt", valueBytes);
  const roomy = { ...limits, valueBytes, valueDepth: limits.valueDepth + 2 };
  const printed = PRINTED.safeParse(await parse(text, roomy, scope)).data;
  if (!printed) {
    const said = (await folder.readText("control", "stderr.txt", KiB))?.trim();
    throw invalid(`The step gave no result on its node, and exited with status ${ending.exitCode}. ${said ?? ""}`);
  }
  const { metrics, observations, resourceUsage, error } = printed;
  const names = new Map(printed.artifacts.map(({ id, name }) => [id, name]));
  const artifacts = printed.artifacts.map(({ name, type, kind, mediaType, metadata, parents }) => {
    const parentNames = parents.flatMap((id) => (names.has(id) ? [names.get(id)] : []));
    return { name, type, kind, mediaType, metadata, parentNames };
  });
  const said = { metrics, observations, resourceUsage, artifacts, ...(error && { error: "It failed." }) };
  const checked = route.checkResult(await readJson(JSON.stringify(said), { subject: "result", limits, scope }));

  const described = await inTurns(collect(checked.artifacts ?? [], (each) => each));
  const drafts: NewArtifact[] = [];
  for (const [at, { parents, ...fields }] of described.entries()) {
    const sha256 = printed.artifacts[at]?.sha256;
    const content = await stage(folder.read("files", `${OUTPUTS}/${sha256}`));
    if (content.sha256 !== sha256) throw invalid(`The artifact ${fields.name} was damaged on its way from the node.`);
    drafts.push({ ...fields, content, siblingParents: parents, producer: plugin.producer });
  }
  const logs = printed.logs.map((line) => ({ ...line, plugin: plugin.manifest.id, call: null }));
  const { metrics: kept, observations: observed, resourceUsage: used } = checked;
  const failure = error && errorOf(error, limits.errorBytes);
  return { drafts, logs, metrics: kept, observations: observed, resourceUsage: used, error: failure };
}

async function parse(text = "", limits: Limits, scope: Scope): Promise<unknown> {
  try {
    return await readJson(text, { subject: "result", limits, scope });
  } catch (error) {
    if (errorInfo(error).code === "LIMIT_EXCEEDED") throw error;
    return undefined;
  }
}

function errorOf(error: NonNullable<z.output<typeof PRINTED>["error"]>, maxBytes: number): ErrorInfo {
  const { code, message, pluginCode, stack } = error;
  return {
    code: RESERVED_CODES.includes(code) ? "CRASHED" : code,
    message: cut(message, maxBytes),
    ...(pluginCode !== undefined && { pluginCode: cut(pluginCode, maxBytes) }),
    ...(stack && { stack: cut(stack, maxBytes) }),
  };
}
