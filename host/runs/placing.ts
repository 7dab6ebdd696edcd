// Steps that a contract places on an executor.

import { GloveboxError } from "../../src/errors.ts";
import type { Contract } from "../../src/formats/contract.ts";
import type { Limits } from "../../src/limits.ts";
import { readContainer } from "../packages/container.ts";
import { installable } from "../packages/pack.ts";
import type { LoadedPlugin } from "../registry/plugin.ts";
import type { Route } from "../registry/route.ts";
import { packageOptions } from "../runtimes/index.ts";
import type { Store } from "../store/index.ts";

/** Reports why the step at that index cannot run on that executor, if it cannot. */
export function checkPlacement({ source }: Contract, index: number, route: Route, executor: Route): void {
  const { manifest } = route.plugin;
  const { id, generatesTargets } = route.capability;
  const refuse = (problem: string) => source.report(["steps", index, "executor"], problem);
  if (executor.plugin.manifest.type !== "executor") {
    refuse(
      `is ${executor.capability.id}, whose plugin is not of type executor. Name one that is, such as executor.slurm.`,
    );
  } else if (route.isEvaluator || generatesTargets) {
    refuse(`cannot be set: ${id} sees private data, and such steps always run at home. Remove this line.`);
  } else if (manifest.type === "executor") {
    refuse(`cannot be set: ${id} is an executor itself. Make ${executor.capability.id} the step's capability.`);
  }
}

/** The plugin as a ZIP, with the very code that the run has checked and stores. */
export async function packForNodes(plugin: LoadedPlugin, store: Store, limits: Limits): Promise<Uint8Array> {
  const { id, version } = plugin.manifest;
  const source = plugin.spec.path ?? (await store.content.read(store.installs.version(id, version).package));
  const { bytes, digest } = await installable(source, packageOptions(store.dataDir, limits));
  const snapshot = readContainer("snapshot", Buffer.from(bytes));
  if (!snapshot || digest !== (await plugin.prepare()).producer.digest) {
    throw new GloveboxError("CONFLICT", `The files of ${id} have changed since it was loaded. Load it again.`);
  }
  const { writeZip } = await import("../packages/zip.ts");
  return writeZip(new Map((snapshot.header as string[]).map((name, at) => [name, snapshot.parts[at] as Buffer])));
}
