import { randomUUID } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { errorInfo } from "../../src/errors.ts";
import { readOptions } from "../../src/formats/options.ts";
import { anything, exactly } from "../../src/formats/shape.ts";
import { failedResult } from "../../src/values/result.ts";
import { whoOf } from "../../src/values/scope.ts";
import {
  Kernel,
  type Limits,
  type PluginEntry,
  type PluginOptions,
  type RunOptions,
  type RunReport,
} from "../kernel/index.ts";
import { closeAsUsual } from "../kernel/scratch.ts";
import { serveModel } from "./model.ts";
import {
  mapValues,
  pathOf,
  readable,
  readManifest,
  readTestFile,
  TEST_OPTIONS,
  type TestCallOptions,
  type TestOptions,
  type TestPlugin,
  type TestResult,
} from "./shared.ts";

/** The plugin has only the authority that these give it. */
export interface SandboxOptions extends TestOptions, Omit<PluginOptions, "config"> {
  /** Others that it depends on. */
  plugins?: PluginEntry[];
  limits?: Partial<Limits>;
}

export interface SandboxedPlugin extends TestPlugin {
  /** On a temporary data folder, with the plugin loaded. */
  readonly kernel: Kernel;
  /** Runs a contract. A relative path starts at the plugin's folder. */
  run(contract: string | URL, options?: RunOptions): Promise<RunReport>;
}

/** `Kernel.open()` checks the values that are handed on to it. */
const handedOn = anything.optional();
const OPTIONS = exactly({
  ...TEST_OPTIONS,
  plugins: handedOn,
  limits: handedOn,
  grants: handedOn,
  trust: handedOn,
  unjailed: handedOn,
  secrets: handedOn,
});

/** Loads a plugin's folder as an operator would, behind the real walls. */
export async function sandboxed(folder: string | URL, options: SandboxOptions = {}): Promise<SandboxedPlugin> {
  readOptions(OPTIONS, options, "sandboxed()");
  const { config, api, llm, plugins = [], limits, ...authority } = options;
  const path = resolve(pathOf(folder));
  const manifest = readManifest(path);
  const dataDir = await mkdtemp(join(tmpdir(), "glovebox-"));
  const model = llm && (await serveModel(llm));
  const cleanUp = () => {
    model?.close();
    return rm(dataDir, { recursive: true, force: true });
  };
  const entry = { path, ...authority, config: { custom: config } };
  let kernel: Kernel;
  try {
    await closeAsUsual(dataDir);
    kernel = await Kernel.open({ dataDir, api, limits, llm: model?.llm, plugins: [entry, ...plugins] });
  } catch (error) {
    await cleanUp();
    throw error;
  }
  return {
    manifest,
    kernel,
    call: (capability, inputs, callOptions = {}) => call(kernel, capability, inputs, callOptions),
    run: (contract, runOptions) => kernel.run(resolve(path, pathOf(contract)), runOptions),
    close: () => kernel.close().finally(cleanUp),
  };
}

async function call(
  kernel: Kernel,
  capability: string,
  given: Record<string, unknown> | undefined,
  { artifacts: files = {}, targets, holdout = 0, ...options }: TestCallOptions,
): Promise<TestResult> {
  const who = whoOf(options.userId, options.sessionId);
  const artifacts = await mapValues(files, async (key, file) => {
    return (await kernel.artifacts.put(readTestFile(key, file), who)).id;
  });
  let inputs = given;
  if (targets) {
    const hidden = await mapValues(targets, (key, file) => {
      const { name, content } = readTestFile(key, file);
      return { name, content };
    });
    const id = randomUUID();
    try {
      await kernel.evaluations.create({ id, evaluator: capability, targets: hidden, inputs, holdout });
    } catch (error) {
      return { ...failedResult(errorInfo(error)), artifacts: [] };
    }
    inputs = { evaluation_id: id };
  }
  const result = await kernel.call(capability, inputs, { ...options, artifacts });
  const outputs = result.artifacts.map(async (record) => readable(record, await kernel.artifacts.read(record.id, who)));
  return { ...result, artifacts: await Promise.all(outputs) };
}
