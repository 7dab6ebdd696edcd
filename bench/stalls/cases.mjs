// Each case prepares, unmeasured, and gives the function to measure, which checks its own result. They run in this
// order on one store, and are given `{ kernel, plugin, dataDir, scratch }` and what `fill` returns.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Kernel } from "../../dist/index.js";
import { VALUE_CASES } from "./values.mjs";

export const PLUGIN = {
  files: {
    "plugin.yaml": `id: bench.stalls
version: 1.0.0
sdk_version: 1
author: Glovebox
description: Stores an artifact, or nothing.
entrypoint: index.ts
capabilities: [{ id: store, description: Stores one. }, { id: nothing, description: Stores none. }]`,
    "index.ts": `import { definePlugin } from "glovebox/sdk";
export default definePlugin({
  execute: async (name) => (name === "store" ? { artifacts: [{ name: "a", content: String(Math.random()) }] } : {}),
});`,
  },
};

const HOLDER = `const db = new (require("@photostructure/sqlite").DatabaseSync)(process.argv[1], { timeout: 30000 });
  db.exec("BEGIN IMMEDIATE");
  console.log("held");
  setTimeout(() => db.close(), 3000);`;

const forget =
  (userId) =>
  ({ kernel }) =>
  async () => {
    await kernel.forget({ userId });
    assert.deepEqual((await kernel.inspect.artifacts({ userId })).items, []);
  };

export const CASES = {
  async held({ plugin, dataDir }) {
    const options = { cwd: import.meta.dirname, stdio: ["ignore", "pipe", "inherit"] };
    const holder = spawn(process.execPath, ["-e", HOLDER, join(dataDir, "store.db")], options);
    await once(holder.stdout, "data");
    return async () => {
      const writes = Array.from({ length: 200 }, (_, at) => plugin.call("store", {}, { userId: `writer-${at % 10}` }));
      while (holder.exitCode === null) assert.ok((await plugin.call("nothing", {}, { userId: "reader" })).success);
      for (const { error } of await Promise.all(writes)) assert.equal(error, undefined);
    };
  },

  // The first erasure of a store has every page to scrub, and later ones only those written since.
  "forget-first": forget("user-1"),
  forget: forget("user-2"),
  "forget-large": forget("large"),

  prune:
    ({ kernel, old }) =>
    async () =>
      assert.equal((await kernel.prune({ olderThan: "30d" })).artifacts, old),

  // No index answers this.
  search:
    ({ kernel }) =>
    async () => {
      assert.deepEqual((await kernel.inspect.events({ since: Date.now() + 1e9 })).items, []);
    },

  verify:
    ({ kernel }) =>
    async () =>
      assert.deepEqual(await kernel.verify(), { ok: true, problems: [] }),

  // A dead process's lock file makes the next to open the folder look for content that nothing refers to.
  "open-after-kill"({ dataDir }) {
    writeFileSync(join(dataDir, "tmp", `${"0".repeat(32)}.lock`), "");
    return async () => (await Kernel.open({ dataDir, engine: false })).close();
  },

  ...VALUE_CASES,
};
