// Writes data.tar.gz, a data folder of Glovebox 0.1.0, and written.json, the ids and digests in it:
//
//   git clone . /tmp/glovebox-0.1.0 && git -C /tmp/glovebox-0.1.0 checkout fa7b8ff
//   node /tmp/glovebox-0.1.0/scripts/ready.mjs && node /tmp/glovebox-0.1.0/dist/cli.js setup
//   node test/store/format-1/write.mjs /tmp/glovebox-0.1.0
//
// It needs GNU tar. A store keeps the paths of plugins and contracts, so the checkout belongs in a neutral folder.
// The archive stands for what users have on their disks: write it again to add to it, never to make a test pass.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { ADA, ATTEMPTS, BOB, EVALUATIONS, NOTES, RESOURCE, SECRET, submit, TABLE } from "./inputs.mjs";
import { client, copier, disabled, evaluator, notes, project } from "./sources.mjs";

const HERE = dirname(fileURLToPath(import.meta.url));
const WORK = "/tmp/glovebox-fixture";
const checkout = process.argv[2];
assert(checkout, "Give the path of a built checkout of fa7b8ff.");
const git = (...args) => execFileSync("git", ["-C", checkout, ...args], { encoding: "utf8" });
assert(git("rev-parse", "HEAD").startsWith("fa7b8ff"), `${checkout} is at another commit. Check out fa7b8ff.`);
assert(git("status", "--porcelain") === "", `${checkout} has changes. Use a clean checkout.`);
const { Kernel } = await import(pathToFileURL(join(checkout, "dist", "index.js")).href);

async function install(kernel, files, options) {
  const { id, version, digest } = await kernel.plugins.install({ files });
  await kernel.plugins.enable(id, options);
  digests[id] = { ...digests[id], [version]: digest };
}

async function call(kernel, ...args) {
  const result = await kernel.call(...args);
  assert.ifError(result.error);
  return result;
}

async function writePlugins(kernel) {
  await install(kernel, notes("1.0.0"));
  for (const permission of ["database_access", "vector_store", "file_read", "file_write"]) {
    await kernel.plugins.grant("fixture.notes", permission);
  }
  await call(kernel, "notes.save", NOTES.first, ADA);
  await install(kernel, notes("1.1.0"), { keepAuthority: true });
  await call(kernel, "notes.save", NOTES.second, ADA);
  await call(kernel, "notes.save", NOTES.bobs, BOB);
  await kernel.plugins.revoke("fixture.notes", "file_write");

  await install(kernel, client);
  await kernel.plugins.grant("fixture.client", "network_access", "127.0.0.1");
  await kernel.plugins.grant("fixture.client", "user_data_access", undefined, { userId: ADA.userId });
  await kernel.plugins.supply("fixture.client", "words", Buffer.from(RESOURCE));
  await kernel.secrets.set("fixture.client", "token", SECRET);
  await kernel.secrets.set("fixture.client", "removed", `${SECRET}-2`);
  await kernel.secrets.remove("fixture.client", "removed");

  await install(kernel, copier);
  await install(kernel, disabled);
  await kernel.plugins.disable("fixture.disabled");
}

async function writeArtifacts(kernel) {
  const fields = { name: "table.csv", type: "dataset", kind: "table", metadata: { rows: 2 } };
  const table = await kernel.artifacts.put({ ...fields, content: TABLE }, ADA);
  const { artifacts } = await call(kernel, "copier.copy", {}, { ...ADA, artifacts: { source: table.id } });
  return { table: table.id, copy: artifacts[0].id, size: artifacts[1].id };
}

async function writeEvaluations(kernel) {
  for (const name of ["judge", "referee"]) {
    await install(kernel, evaluator(name, "1.0.0"));
    await kernel.plugins.trust(`fixture.${name}`);
  }
  for (const options of Object.values(EVALUATIONS)) await kernel.evaluations.create(options);
  for (const attempt of ATTEMPTS) await submit(kernel, ...attempt);
  digests["glovebox.eval"] = await kernel.plugins.show("glovebox.eval").then((it) => ({ [it.version]: it.digest }));

  await install(kernel, evaluator("judge", "1.1.0"), { keepAuthority: true });
  await kernel.plugins.trust("fixture.referee", { off: true });
  await install(kernel, evaluator("referee", "1.1.0"));
  await kernel.plugins.trust("fixture.referee");
}

async function writeRuns(kernel) {
  async function run(contract, { pauseAfter, plugins } = {}) {
    const pause = new AbortController();
    const onStep = ({ id }) => id === pauseAfter && pause.abort();
    const file = join(WORK, "project", `${contract}.json`);
    const report = await kernel.run(file, { plugins, onStep, pauseSignal: pause.signal });
    assert.ifError(report.error);
    assert.equal(report.status, pauseAfter ? "paused" : "succeeded");
    return report.runId;
  }
  const finished = await run("finished");
  const paused = await run("paused", { pauseAfter: "score" });
  const plugins = [{ id: "fixture.probe", grants: ["database_access", "vector_store"] }];
  const revoked = await run("probing", { pauseAfter: "write", plugins });
  await kernel.plugins.revoke("fixture.probe", "vector_store");
  // A revocation must not reach a run that began after it.
  const grantedAgain = await run("probing", { pauseAfter: "write", plugins });
  return { finished, paused, revoked, grantedAgain };
}

/** Plugin id → version → digest. */
const digests = {};

mkdirSync(WORK);
try {
  for (const [name, text] of Object.entries(project)) {
    const file = join(WORK, "project", name);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
  }
  const kernel = await Kernel.open({ dataDir: join(WORK, "data") });
  try {
    await writePlugins(kernel);
    const artifacts = await writeArtifacts(kernel);
    await writeEvaluations(kernel);
    const runs = await writeRuns(kernel);
    assert.deepEqual(await kernel.verify(), { ok: true, problems: [] });
    writeFileSync(join(HERE, "written.json"), `${JSON.stringify({ digests, artifacts, runs }, null, 2)}\n`);
  } finally {
    await kernel.close();
  }
  const anonymous = ["--owner=0", "--group=0", "--numeric-owner"];
  execFileSync("tar", ["-czf", join(HERE, "data.tar.gz"), "--sort=name", ...anonymous, "-C", WORK, "data"]);
} finally {
  rmSync(WORK, { recursive: true });
}
