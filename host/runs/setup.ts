// What a run stores when it is created. Resuming reads nothing else: not the contract's file, its data or its plugins.
import { GloveboxError } from "../../src/errors.ts";
import type { Contract } from "../../src/formats/contract.ts";
import type { Limits } from "../../src/limits.ts";
import type { Scope } from "../../src/values/scope.ts";
import { readContainer } from "../packages/container.ts";
import { serializeBundle } from "../packages/index.ts";
import { installable } from "../packages/pack.ts";
import type { LoadedPlugin } from "../registry/plugin.ts";
import { packageOptions } from "../runtimes/index.ts";
import type { ServiceEnvironment } from "../services/context.ts";
import type { ContentRef, StagedContent, Store } from "../store/index.ts";
import type { Presence } from "../store/presence.ts";
import type { RunInputs } from "./inputs.ts";
import type { RunPlugins } from "./plugins.ts";
import type { Privacy } from "./privacy.ts";
import { describePlugin, type StoredPlugin } from "./stored-plugins.ts";

export type StoredContract = Omit<Contract, "source">;

export interface Setup {
  contract: StoredContract;
  /** Key → id. */
  artifacts: Record<string, string>;
  /** The files that generators take: keys of `artifacts`, and `step/file`. */
  privateFiles?: string[];
  /** Evaluation id → its targets that are files. */
  targets: Record<string, Record<string, { name: string; content: ContentRef }>>;
  plugins: StoredPlugin[];
  /** Plugin id → its ZIP, for those with a step that is placed on an executor. */
  packages: Record<string, ContentRef>;
}

export function readSetup(store: Store, runId: string): Setup {
  return store.runs.contract(runId) as unknown as Setup;
}

/** Creates the run, as `running`. */
export async function createRun(
  { store, limits }: ServiceEnvironment,
  scope: Scope,
  { source, ...contract }: Contract,
  { hidesScores, privateFiles }: Privacy,
  inputs: RunInputs,
  plugins: RunPlugins,
  driver: Presence,
): Promise<Setup> {
  const { runId: id } = scope;
  const readied = await Promise.all(plugins.used.map((plugin) => plugin.prepare()));
  const bundles: StagedContent[] = [];
  const packages = new Map<string, StagedContent>();
  const placed = contract.steps.flatMap(({ executor, capability }) =>
    executor ? [plugins.resolve(capability).plugin] : [],
  );
  try {
    for (const plugin of new Set(placed)) {
      packages.set(plugin.manifest.id, await store.content.stage(await packForNodes(plugin, store, limits)));
    }
    for (const { bundle } of readied) bundles.push(await store.content.stage(serializeBundle(bundle)));
    return await store.write(() => {
      const keep = (content: ContentRef) => store.runs.keep(id, content);
      const artifacts = [...inputs.artifacts].map(([key, { name, content }]) => {
        const { type, kind } = contract.artifacts[key] ?? {};
        const visibility = privateFiles.includes(key) ? "evaluator_private" : "research";
        return [key, store.artifacts.add([{ name, content, type, kind, visibility }], scope)[0]?.id];
      });
      const targets = [...inputs.targets].map(([evaluationId, files]) => {
        const kept = Object.entries(files).map(([key, { name, content }]) => [key, { name, content: keep(content) }]);
        return [evaluationId, Object.fromEntries(kept)];
      });
      const stored = plugins.used.map((plugin, index) =>
        describePlugin(plugin, keep(bundles[index] as ContentRef), plugins.own.includes(plugin)),
      );
      const setup = {
        contract,
        plugins: stored,
        privateFiles,
        packages: Object.fromEntries([...packages].map(([plugin, zip]) => [plugin, keep(zip)])),
        artifacts: Object.fromEntries(artifacts),
        targets: Object.fromEntries(targets),
      };
      const { name, budget } = contract;
      store.runs.create(
        {
          id,
          name,
          budget,
          hidesScores,
          contract: setup,
          plugins: readied.map(({ producer }) => producer),
        },
        driver,
      );
      return setup;
    });
  } finally {
    await Promise.all([...bundles, ...packages.values()].map((content) => content.discard()));
  }
}

/** The plugin as a ZIP, with the very code that the run has checked and stores. */
async function packForNodes(plugin: LoadedPlugin, store: Store, limits: Limits): Promise<Uint8Array> {
  const { id, version } = plugin.manifest;
  const source = plugin.spec.path ?? (await store.content.read(store.installs.version(id, version).package));
  const { bytes, digest } = await installable(source, packageOptions(store, limits));
  const snapshot = readContainer("snapshot", Buffer.from(bytes));
  if (!snapshot || digest !== (await plugin.prepare()).producer.digest) {
    throw new GloveboxError("CONFLICT", `The files of ${id} have changed since it was loaded. Load it again.`);
  }
  const { writeZip } = await import("../packages/zip.ts");
  return writeZip(new Map((snapshot.header as string[]).map((name, at) => [name, snapshot.parts[at] as Buffer])));
}
