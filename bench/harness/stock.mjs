// Full data folders. They are slow to make, so each is kept until the code that wrote it changes.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import {
  cpSync,
  existsSync,
  globSync,
  linkSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
} from "node:fs";
import { join, relative } from "node:path";
import { Kernel } from "../../dist/index.js";
import { newDataDir } from "../contenders/glovebox.mjs";
import { addTenant } from "../contenders/served.mjs";
import { jobModule, pluginFiles, pluginFolder, scratch, writeFolder } from "./jobs.mjs";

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

/**
 * Each has the plugin `bench`, and a token. Only the first and the last, `lastId`, are installed in the usual way. The
 * files of those between are hard links to the first's, since copies would take gigabytes. So call only the last.
 */
export async function withTenants(count, lastId) {
  const { tenantFolder } = await import("../../host/store/tenants.ts");
  const dataDir = newDataDir();
  const install = async (id) => {
    const kernel = await Kernel.open({ dataDir });
    await addTenant(kernel, id, pluginFolder("echo")).finally(() => kernel.close());
  };
  await install("first");
  const first = tenantFolder(dataDir, "first");
  const entries = readdirSync(first, { recursive: true, withFileTypes: true });
  const ids = Array.from({ length: count - 2 }, (_, at) => `tenant-${at}`);
  for (const folder of ids.map((id) => tenantFolder(dataDir, id))) {
    mkdirSync(folder);
    for (const entry of entries) {
      const name = relative(first, join(entry.parentPath, entry.name));
      if (entry.isDirectory()) mkdirSync(join(folder, name));
      else linkSync(join(first, name), join(folder, name));
    }
  }
  const store = await openStore(dataDir);
  await store.write(() => {
    for (const tenantId of ids) {
      store.tenants.add(tenantId);
      store.tokens.add({ role: "caller", tenantId, userId: "", expiresAt: null });
    }
  });
  await store.close();
  await install(lastId);
  execFileSync("sync", ["-f", dataDir]);
  return dataDir;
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
