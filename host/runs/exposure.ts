import { createReadStream } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import type { Contract } from "../../src/formats/contract.ts";
import type { LoadedPlugin } from "../registry/plugin.ts";
import { hashStream, holds } from "../store/files.ts";
import { sha256 } from "../store/part.ts";
import type { InputFile, RunInputs } from "./inputs.ts";

/** Reports each target that an untrusted plugin could import, or carries already. */
export async function checkExposure(
  source: Contract["source"],
  targets: InputFile[],
  plugins: LoadedPlugin[],
): Promise<void> {
  if (targets.length === 0) return;
  const sizes = new Set(targets.map(({ content }) => content.size));
  for (const plugin of plugins) {
    const { manifest, spec } = plugin;
    // A plugin that does not bundle is reported later, and its folder is checked all the same.
    const ready = await plugin.prepare().catch(() => undefined);
    if (spec.origin === "builtin" || ready?.authority.trusted) continue;
    const hashes = new Set(ready?.bundle.fileHashes);
    if (spec.path && (await stat(spec.path)).isDirectory()) await addHashes(spec.path, sizes, hashes);
    for (const { at, path, content } of targets) {
      if (spec.path && holds(spec.path, path)) {
        source.report(at, `lies in the folder of ${manifest.id}, which could import it. Move it out of there.`);
      } else if (hashes.has(content.sha256)) {
        source.report(at, `equals a file of ${manifest.id}, so it is not hidden from it. Remove the plugin's copy.`);
      }
    }
  }
}

/** A contract with a `generates_targets` step holds its seed, so the file itself must be out of plugins' reach. */
export async function checkSeeds(
  { source }: Contract,
  file: string,
  inputs: RunInputs,
  plugins: LoadedPlugin[],
): Promise<void> {
  const problem = "hold private inputs, such as a seed";
  const hash = sha256(await readFile(file));
  for (const { at, content } of inputs.artifacts.values()) {
    if (content.sha256 === hash) source.report(at, `is this contract, whose steps ${problem}. Remove it.`);
  }
  for (const plugin of plugins) {
    const ready = await plugin.prepare().catch(() => undefined);
    const { manifest, spec } = plugin;
    if (ready?.authority.trusted) continue;
    if (!(spec.path && holds(spec.path, file)) && !ready?.bundle.fileHashes.has(hash)) continue;
    source.report(["steps"], `${problem}, and ${manifest.id} could import this file. Move it out of that plugin.`);
  }
}

/** Hashes the files of the given sizes. What is bundled from `node_modules` is among the bundle's hashes. */
async function addHashes(folder: string, sizes: Set<number>, hashes: Set<string>): Promise<void> {
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory() && entry.name !== "node_modules" && entry.name !== ".git") {
      await addHashes(path, sizes, hashes);
    } else if (entry.isFile() && sizes.has((await stat(path)).size)) {
      hashes.add((await hashStream(createReadStream(path))).sha256);
    }
  }
}
