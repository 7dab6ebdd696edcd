// The other process in tests of the store. Each line that it prints has been acknowledged.
import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync, rmSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { Database } from "../../host/store/database.ts";
import { Store } from "../../host/store/index.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import { scopeOf } from "../../src/values/scope.ts";

const [job, dir, name] = process.argv.slice(2);
const say = (line: unknown) => writeSync(1, `${line}\n`);
const scope = scopeOf({ userId: name ?? "ann" });
async function put(store: Store, bytes: string | Uint8Array) {
  const content = await store.content.stage(bytes);
  return store.write(() => store.artifacts.add([{ name: "a", content }], scope)[0]);
}
const failureOf = (work: () => Promise<unknown>) =>
  work().then(
    () => "none",
    (error) => `${error.code} ${error.message}`,
  );

async function openOnCue() {
  say("ready");
  await once(process.stdin.resume(), "end");
  return Store.open(dir);
}

const jobs = {
  async writeForEver() {
    const store = await Store.open(dir);
    for (let count = 0; ; count++) say((await put(store, count % 2 ? "shared" : randomBytes(50_000))).id);
  },

  async write() {
    const store = await openOnCue();
    for (let count = 0; count < 15; count++) await put(store, `${count}`);
  },

  async putReadAndForget() {
    const store = await openOnCue();
    for (let count = 0; count < 25; count++) {
      await store.content.read(await put(store, "shared"));
      await store.forget(name);
    }
  },

  async reserve() {
    const store = await openOnCue();
    for (let count = 0; count < 10; count++) {
      say(
        await failureOf(
          async () =>
            await store.write(() => store.attempts.reserve(store.evaluations.list()[0], scope, { scored: null })),
        ),
      );
    }
  },

  async hold() {
    const store = await Store.open(dir);
    await store.content.stage("half done");
    say(await store.write(() => store.runs.create({ name: "long", contract: {}, plugins: [] }).id));
    setInterval(() => store.revision.current(), 1000);
  },

  async dieBeforeCommit() {
    const store = await Store.open(dir);
    await put(store, "kept");
    const staged = await store.content.stage("never committed");
    await store.write(() => {
      store.content.keep(staged, "nobody");
      process.kill(process.pid, "SIGKILL");
    });
  },

  async dieMigrating() {
    const { exec } = Database.prototype;
    Database.prototype.exec = function (sql) {
      exec.call(this, sql);
      if (!sql.startsWith("PRAGMA store.user_version =")) return;
      say("migrated");
      process.kill(process.pid, "SIGKILL");
    };
    await Store.maintain({ dataDir: dir, rootDir: dir, limits: DEFAULT_LIMITS, job: { kind: "migrate" } });
  },

  async forgetHere() {
    say("ready");
    await Store.maintain({ dataDir: dir, rootDir: dir, limits: DEFAULT_LIMITS, job: { kind: "forget", userId: name } });
  },

  async eraseOnFullDisk() {
    const data = join(dir, "data");
    const user = scopeOf({ userId: "CANARY" });
    for (const isReopened of [false, true]) {
      let store = await Store.open(data);
      for (let count = 0; count < 12; count++) {
        const content = await store.content.stage(randomBytes(1 << 20));
        await store.write(() => store.artifacts.add(Array(250).fill({ name: "a", content }), user));
      }
      if (isReopened) await store.close();
      await failureOf(async () => writeFileSync(join(dir, "filler"), Buffer.alloc(64 << 20)));
      const before = await failureOf(async () => writeFileSync(join(dir, "probe"), "x"));
      if (isReopened) store = await Store.open(data);
      await (name === "forget" ? store.forget(user.userId) : store.prune(0));
      const left = store.inspect.artifacts({ userId: user.userId }).items.length;
      const traces = spawnSync("grep", ["-rlF", user.userId, data], { encoding: "utf8" }).stdout;
      const after = await failureOf(() => put(store, randomBytes(2 << 20)));
      say(JSON.stringify({ before, left, traces, after, ...(await store.verify()) }));
      await store.close();
      rmSync(join(dir, "filler"));
    }
  },

  async grant() {
    const store = await Store.open(dir);
    await store.write(() => store.decisions.grant({ id: "acme.knn", digest: "d1" }, { permission: "file_read" }));
    store.callLog.record("acme.knn", "knn.predict", "", 1);
  },

  async revoke() {
    const store = await Store.open(dir);
    await store.write(() => store.decisions.revoke(...JSON.parse(process.argv[5])));
    await store.close();
  },

  async fillDisk() {
    const store = await Store.open(join(dir, "data"));
    const first = await put(store, "first");
    const staged = await store.content.stage("staged in time");
    const content = await failureOf(() => put(store, randomBytes(8 << 20)));
    await failureOf(async () => writeFileSync(join(dir, "filler"), Buffer.alloc(8 << 20)));
    const row = await failureOf(
      async () => await store.write(() => store.artifacts.add([{ name: "b", content: staged }], scope)),
    );
    // More than fits in the room that the failed write left in the log file.
    for (let count = 0; count < 20_000; count++) store.callLog.record("acme.knn", "knn.predict", "", 1);
    const flushed = store.callLog.flush();
    const text = String(await store.content.read(first));
    rmSync(join(dir, "filler"));
    await put(store, "after");
    const files = ["content", "tmp"].flatMap((part) => readdirSync(join(dir, "data", part)));
    const kept = [store.usage.ofScope(scope).artifacts, files.filter((file) => !file.endsWith(".lock")).length];
    say(
      JSON.stringify({
        content,
        row,
        flushed,
        text,
        kept,
        calls: (await store.callLog.stats())[0].calls,
        ...(await store.verify()),
      }),
    );
  },
};

await jobs[job]();
