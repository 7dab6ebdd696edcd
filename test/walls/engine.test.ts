import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { doctor } from "../../host/jail/index.ts";
import { folder } from "../support/files.ts";
import { jailTest, walls } from "../support/jail.ts";
import { kernelProgram } from "./confined.ts";

afterEach(() => void vi.unstubAllEnvs());

// The kernel under test takes itself for a Node 20, so that these tests are the same on any host.
const program = kernelProgram(`
  Object.defineProperty(process.versions, "node", { value: "20.0.0" });
  const progress = [];
  const answer = await api[process.argv[2]]((line) => progress.push(line)).catch(({ code, message }) => ({ code, message }));
  console.log(JSON.stringify({ ...answer, progress }));`);

/** A machine with an empty cache, whose installers log their arguments and link to the real engine. */
function machine(programs: string[] = ["micromamba", "npm"]) {
  const dir = folder();
  const log = join(dir, "log");
  const prefix = `echo "\${0##*/} $*" >> ${log}; while [ "$1" != --prefix ]; do shift; done;`;
  const scripts = {
    micromamba: `${prefix} /bin/mkdir -p "$2/bin"
      if [ -e ${dir}/offline ]; then echo "no route to conda-forge" >&2; exit 1; fi
      if [ -e ${dir}/interrupt ]; then kill -9 $PPID; exit; fi
      /bin/cp ${dir}/node24 "$2/bin/node"`,
    npm: `${prefix} /bin/mkdir "$2/node_modules"; /bin/ln -s "${walls.engine.isolatedVm}" "$2/node_modules/isolated-vm"`,
    node24: `echo started >> ${log}; exec "${walls.engine.node}" "$@"`,
    bwrap: `[ "$1" = --help ] && echo --disable-userns && exit; echo "bwrap: No permissions to create new namespace" >&2; exit 1`,
  };
  for (const name of [...programs, "node24"]) {
    writeFileSync(join(dir, name), `#!/bin/sh\n${scripts[name]}\n`);
    chmodSync(join(dir, name), 0o755);
  }
  async function call(name: string, variables = {}) {
    const env = { PATH: dir, GLOVEBOX_CACHE_DIR: join(dir, "cache"), GLOVEBOX_JAIL: "off", ...variables };
    const kernel = spawn(process.execPath, [program, name], { env, stdio: ["ignore", "pipe", 2] });
    const [chunks] = await Promise.all([kernel.stdout.toArray(), once(kernel, "exit")]);
    return JSON.parse(chunks.join("") || "null");
  }
  const calls = (name: string) =>
    (existsSync(log) ? readFileSync(log, "utf8").split("\n") : []).filter((line) => line.startsWith(name));
  return { dir, call, calls };
}

test("with no engine, findWalls names the command and installs nothing", async () => {
  const { call, calls } = machine();
  expect(await call("findWalls")).toMatchObject({
    code: "ENGINE_MISSING",
    message: expect.stringContaining("glovebox setup"),
  });
  expect(calls("micromamba")).toEqual([]);
});

test.each(["findWalls", "setupEngine"])("with no engine and no installer, %s names both ways out", async (name) => {
  const { code, message } = await machine([]).call(name);
  expect(code).toBe("ENGINE_MISSING");
  expect(message).toMatch(/install Node 24 .* or install micromamba/);
});

test("two set-ups at once install once, from conda-forge alone", async () => {
  const { call, calls } = machine();
  const both = await Promise.all([call("setupEngine"), call("setupEngine")]);
  expect(both.map(({ engine }) => engine.source)).toEqual(["the private engine", "the private engine"]);
  expect(calls("micromamba")).toEqual([expect.stringContaining("--override-channels --channel conda-forge nodejs=24")]);
  expect(calls("npm")).toEqual([expect.stringContaining("--ignore-scripts")]);
  expect((await call("setupEngine")).progress).toEqual([]);
});

test("a set-up that was killed leaves no engine, and the next one mends it", async () => {
  const { dir, call } = machine();
  writeFileSync(join(dir, "interrupt"), "");
  expect(await call("setupEngine")).toBeNull();
  expect((await call("findWalls")).code).toBe("ENGINE_MISSING");
  rmSync(join(dir, "interrupt"));
  // Its lock is taken over once it is ten seconds old.
  utimesSync(join(dir, "cache/engine/lock"), new Date(), new Date(Date.now() - 11_000));
  expect((await call("setupEngine")).engine.version).toBe(walls.engine.version);
  expect(readdirSync(join(dir, "cache/engine")).filter((name) => name.startsWith("node."))).toHaveLength(1);
});

test("a failed install is told in the installer's words", async () => {
  const { dir, call } = machine();
  writeFileSync(join(dir, "offline"), "");
  expect(await call("setupEngine")).toMatchObject({
    code: "ENGINE_MISSING",
    message: expect.stringContaining("no route to conda-forge"),
  });
});

test("a Node 24 in GLOVEBOX_NODE needs only isolated-vm, and no installer", async () => {
  const { dir, call } = machine(["npm"]);
  expect((await call("setupEngine", { GLOVEBOX_NODE: join(dir, "node24") })).engine.source).toBe("GLOVEBOX_NODE");
});

test("a GLOVEBOX_NODE that does not work is named, and passed over for an engine that does", async () => {
  const { dir, call } = machine();
  const variables = { GLOVEBOX_NODE: join(dir, "absent") };
  expect((await call("findWalls", variables)).message).toContain(variables.GLOVEBOX_NODE);
  expect((await call("setupEngine", variables)).engine.source).toBe("the private engine");
});

test("a second look starts nothing, unless the engine or the note has changed", async () => {
  const { dir, call, calls } = machine();
  await call("setupEngine");
  const starts = calls("started").length;
  await call("findWalls");
  expect(calls("started")).toHaveLength(starts);
  utimesSync(join(dir, "cache/engine/node/bin/node"), 1, 1);
  await call("findWalls");
  expect(calls("started")).toHaveLength(starts + 1);
  const notes = join(dir, "cache/walls");
  for (const name of readdirSync(notes)) writeFileSync(join(notes, name), "{");
  expect((await call("findWalls")).engine.version).toBe(walls.engine.version);
  expect(calls("started")).toHaveLength(starts + 2);
});

jailTest("a look that found no jail is not believed later", async () => {
  const { dir, call } = machine();
  const PATH = `${dir}:${dirname(walls.jail.bwrap)}`;
  expect((await call("setupEngine", { PATH })).jail).toBeUndefined();
  expect((await call("findWalls", { PATH, GLOVEBOX_JAIL: "" })).jail).toEqual(walls.jail);
  expect((await call("findWalls", { PATH })).jail).toBeUndefined();
});

jailTest("where namespaces are forbidden there is an engine, no jail, and the reason", async () => {
  const { call } = machine(["micromamba", "npm", "bwrap"]);
  const found = await call("setupEngine", { GLOVEBOX_JAIL: "" });
  expect(found.engine.version).toBe(walls.engine.version);
  expect(found.jail).toBeUndefined();
  expect(found.jailProblem).toMatch(/No permissions to create new namespace.*Allow user namespaces/);
});

const standing = ({ walls }) => Object.fromEntries(walls.map(({ name, stands }) => [name, stands]));

jailTest("doctor finds every wall standing", async () => {
  const diagnosis = await doctor();
  expect(standing(diagnosis)).toEqual({ engine: true, isolate: true, process: true, jail: true });
  expect(diagnosis.ok).toBe(true);
});

test("doctor says how to get a missing jail, and finds the other walls standing", async () => {
  vi.stubEnv("GLOVEBOX_JAIL", "off");
  const diagnosis = await doctor();
  expect(standing(diagnosis)).toEqual({ engine: true, isolate: true, process: true, jail: false });
  expect(diagnosis.ok).toBe(false);
  expect(diagnosis.walls.at(-1).mend).toContain("Unset it");
});

test("doctor says how to get a missing engine", async () => {
  const diagnosis = await machine().call("doctor");
  expect(standing(diagnosis)).toEqual({ engine: false, isolate: false, process: false, jail: false });
  expect(diagnosis.walls[0].mend).toContain("glovebox setup");
});

jailTest("doctor is not fooled by a bubblewrap that lets the network in", async () => {
  const { dir, call } = machine();
  const leaky = `for arg; do shift; [ "$arg" = --unshare-net ] || set -- "$@" "$arg"; done; exec "${walls.jail.bwrap}" "$@"`;
  writeFileSync(join(dir, "bwrap"), `#!/bin/sh\n${leaky}\n`, { mode: 0o755 });
  await call("setupEngine");
  const diagnosis = await call("doctor", { GLOVEBOX_JAIL: "" });
  expect(diagnosis.walls.at(-1)).toMatchObject({ stands: false, detail: "The trial reached the network." });
});
