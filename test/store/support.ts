import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, readdirSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { buildSync } from "esbuild";
import { expect, onTestFinished } from "vitest";
import { type NewArtifact, Store, type StoredStep } from "../../host/store/index.ts";
import { atOnce } from "../../host/store/turns.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { folder, ROOT } from "../support/files.ts";

const PATIENCE = { timeout: 30_000 };

export const ann = scopeOf({ userId: "ann", sessionId: "s1" });
export const bob = scopeOf({ userId: "bob", sessionId: "s1" });
export const PLUGIN = { plugin: "acme.knn", version: "1.0.0", digest: "d1" };

export async function open(dir = folder(), limits = {}) {
  const store = await Store.open(dir, { ...DEFAULT_LIMITS, ...limits });
  onTestFinished(() => store.close());
  return store;
}

/** A write that only a checkpoint can contend with, so that it need not be awaited. */
export function write<T>(store: Store, work: () => T): T {
  for (const deadline = Date.now() + PATIENCE.timeout; Date.now() < deadline; ) {
    const done = store.tryWrite(work);
    if (done) return done.value;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 4);
  }
  throw new Error("The store is locked.");
}

export function putStep(store: Store, runId: string, step: StoredStep<object>): void {
  write(store, () => atOnce(store.runs.putStepInSteps(runId, step, JSON.stringify(step))));
}

export async function put(store: Store, text: string | Uint8Array, scope = ann, more: Partial<NewArtifact> = {}) {
  const content = await store.content.stage(text);
  return store.write(() => store.artifacts.add([{ name: "a.txt", content, ...more }], scope)[0]);
}

export async function evaluation(store: Store, more = {}, key: { id: string; runId?: string } = { id: "holdout" }) {
  const scope = scopeOf({ runId: key.runId });
  const labels = await put(store, `labels of ${key.runId}`, scope, { visibility: "evaluator_private" });
  const bundle = await store.content.stage("evaluator code");
  return write(store, () =>
    store.evaluations.create(key, "f1", () => ({
      evaluator: "eval.classification",
      plugin: PLUGIN,
      bundle,
      targets: { labels: labels.id },
      inputs: {},
      artifacts: {},
      maxCalls: 2,
      per: "ever",
      significantDigits: 4,
      ...more,
    })),
  );
}

export const code = (code: string, message = /./) => ({ code, message: expect.stringMatching(message) });

export function thrown(work: () => unknown) {
  try {
    work();
  } catch (error) {
    return error;
  }
  throw new Error("It did not throw.");
}

/** Edits the database behind the store's back. */
export function tamper(store: Store, sql: string) {
  const db = new DatabaseSync(join(store.dataDir, "store.db"), PATIENCE);
  db.exec(sql);
  db.close();
}

export const filesIn = (store: Store, name: string) =>
  readdirSync(join(store.dataDir, name)).filter((file) => !file.endsWith(".lock"));

/** By another process, since closing a file here would drop SQLite's locks on it. */
export function filesHolding({ dataDir }: Pick<Store, "dataDir">, text: string) {
  return spawnSync("grep", ["-rlsF", text, dataDir], { encoding: "utf8" }).stdout.split("\n").slice(0, -1);
}

/** Takes the write lock, and gives the function that lets it go. */
export function hold({ dataDir }: Pick<Store, "dataDir">) {
  const db = new DatabaseSync(join(dataDir, "store.db"), PATIENCE);
  db.exec("BEGIN IMMEDIATE");
  return () => db.close();
}

export const onSmallDisk = (dir: string, command: string[], size = "4m") => [
  ...["unshare", "-rm", "sh", "-c", `mount -t tmpfs -o size=${size} none "$0" && "$@"`, dir],
  ...command,
];
export const canMount = spawnSync("unshare", onSmallDisk(tmpdir(), ["true"]).slice(1)).status === 0;

let script: string | undefined;

/** The command that runs one job of `child.ts`. */
export function childCommand(...args: string[]) {
  if (!script) {
    const dir = folder();
    symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"));
    // The store finds its maintenance program through the package's name.
    symlinkSync(join(ROOT, "dist"), join(dir, "dist"));
    copyFileSync(join(ROOT, "package.json"), join(dir, "package.json"));
    script = join(dir, "child.mjs");
    const entryPoints = [join(ROOT, "test/store/child.ts")];
    buildSync({ entryPoints, outfile: script, bundle: true, packages: "external", platform: "node", format: "esm" });
  }
  return [process.execPath, script, ...args];
}

export function start([program, ...args]: string[]) {
  const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  let output = "";
  child.stdout.on("data", (chunk) => {
    output += chunk;
  });
  const ended = once(child, "close").then(([status]) => ({ status, lines: output.split("\n").slice(0, -1) }));
  return { child, ended, spoke: Promise.race([once(child.stdout, "data"), ended]) };
}

export const listed = (store: Store, scope) => [...store.artifacts.pages(scope)].flatMap((page) => JSON.parse(page));
