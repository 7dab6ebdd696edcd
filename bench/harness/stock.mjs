// Full data folders. They are slow to make, so each is kept until the code that wrote it changes.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, existsSync, globSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Kernel } from "../../dist/index.js";
import { newDataDir } from "../contenders/glovebox.mjs";
import { jobModule, pluginFiles, scratch, writeFolder } from "./jobs.mjs";

export const ARTIFACTS_PER_SCOPE = 100;

const ROOT = join(import.meta.dirname, "..", "..");
const KEPT = join(ROOT, "bench", "node_modules", ".cache", "stock");
const WRITERS = ["host/{store,packages}/**/*.ts", "src/formats/*.ts", "bench/harness/{stock,jobs}.mjs"];

const openStore = async (dataDir) => (await import("../../host/store/index.ts")).Store.open(dataDir);

async function copyOf(name, fill) {
  const hash = createHash("sha256");
  for (const file of globSync(WRITERS, { cwd: ROOT }).sort()) hash.update(readFileSync(join(ROOT, file)));
  const kept = join(KEPT, `${name}.${hash.digest("hex").slice(0, 16)}`);
  if (!existsSync(kept)) {
    console.error(`Making a data folder with ${name.replace("-", " ")}, once…`);
    mkdirSync(KEPT, { recursive: true });
    for (const old of globSync(`${name}.*`, { cwd: KEPT })) rmSync(join(KEPT, old), { recursive: true });
    const partial = mkdtempSync(`${kept}.`);
    await fill(partial);
    renameSync(partial, kept);
  }
  const dataDir = newDataDir();
  cpSync(kept, dataDir, { recursive: true });
  // Or the first durable write of a round would wait for the copy.
  execFileSync("sync", ["-f", dataDir]);
  return dataDir;
}

/** With the plugins `bench0` and on, installed and enabled. */
export function withPlugins(count) {
  return copyOf(`${count}-plugins`, async (dataDir) => {
    const kernel = await Kernel.open({ dataDir });
    const code = readFileSync(jobModule("echo"));
    const ids = Array.from({ length: count }, (_, at) => `bench${at}`);
    for (const id of ids) {
      await kernel.plugins.install(writeFolder(scratch(`${count}-plugins`, id), pluginFiles("echo", code, { id })));
    }
    await kernel.close();
    // The mark that `enable` leaves, without the trial start in a new process that it gives each.
    const store = await openStore(dataDir);
    await store.write(() => {
      for (const id of ids) {
        const stored = store.installs.version(id, "1.0.0");
        const install = { ...store.installs.get(id), enabled: true, serving: "1.0.0", pending: null };
        store.installs.save(install, { ...stored, usedKeys: [stored.storeKey] }, "plugin.enabled", {});
      }
    });
    await store.close();
  });
}

/** Through the store's own source, a scope at a time, since one durable write for each would take minutes. */
export function withArtifacts(count) {
  return copyOf(`${count}-artifacts`, async (dataDir) => {
    const { scopeOf } = await import("../../src/values/scope.ts");
    const store = await openStore(dataDir);
    for (let scope = 0; scope < count / ARTIFACTS_PER_SCOPE; scope++) {
      const content = await store.content.stage(`The artifacts of scope ${scope}`);
      const drafts = Array.from({ length: ARTIFACTS_PER_SCOPE }, (_, at) => ({ name: `${at}.txt`, content }));
      await store.write(() => store.artifacts.add(drafts, scopeOf({ userId: `user-${scope}`, sessionId: "session" })));
      await content.discard();
    }
    await store.close();
  });
}
