import { execFile, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { hostname } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { permitEverything } from "../../host/jail/doctor.ts";
import { engineSpec, findWalls, jailCommand, launch } from "../../host/jail/index.ts";
import { folder } from "../support/files.ts";
import { jailTest, walls } from "../support/jail.ts";
import { flagsOf, kernelProgram, scriptOf, start } from "./confined.ts";

const run = promisify(execFile);
const shed = permitEverything(walls);
const ALL = ["data folder", "home folder", "variable", "kernel", "server"];

/** Canaries, and an escaped plugin that says which of them it reaches. `kernel` is an expression for the kernel's pid. */
async function escapee(kernel: string) {
  const data = folder({ "store.db": "canary" });
  const home = folder({ ".ssh/id": "canary" });
  const server = createServer((socket) => socket.end()).listen(0, "127.0.0.1");
  await once(server, "listening");
  vi.stubEnv("CANARY", "canary");
  onTestFinished(() => {
    server.close();
    vi.unstubAllEnvs();
  });
  const code = `
    const reached = [];
    const attempt = (name, action) => outcome(() => action() && reached.push(name));
    attempt("data folder", () => fs.readFileSync(${JSON.stringify(join(data, "store.db"))}, "utf8") === "canary");
    attempt("home folder", () => fs.readFileSync(${JSON.stringify(join(home, ".ssh/id"))}, "utf8") === "canary");
    attempt("variable", () => process.env.CANARY || fs.readFileSync("/proc/self/environ", "utf8").includes("canary"));
    attempt("kernel", () => process.kill(${kernel}, 0));
    require("node:net").connect(${server.address().port}, "127.0.0.1")
      .on("connect", () => reached.push("server")).on("error", () => {}).on("close", () => say(reached)).resume();`;
  return { code, dirs: [data, home] };
}

test("outside the walls, the probe reaches every canary", async () => {
  const script = scriptOf((await escapee(`${process.pid}`)).code);
  const { stdout } = await run("/bin/sh", ["-c", 'exec "$@" 4>&1', "sh", walls.engine.node, script]);
  expect(JSON.parse(stdout)).toEqual(ALL);
});

for (const runtime of ["isolate", "worker"]) {
  jailTest(`an escaped ${runtime} plugin reaches no file, variable, server or process of the host`, async () => {
    const { code } = await escapee(`${process.pid}`);
    expect(await start(code, { jailed: true, runtime, nodeFlags: flagsOf(runtime) }).next()).toEqual([]);
  });
}

jailTest("the jail alone stops a plugin that has shed Node's permission model", async () => {
  const { code } = await escapee(`${process.pid}`);
  const unjailed = await start(code, { jailed: false, nodeFlags: shed }).next();
  expect(unjailed).toEqual(ALL.filter((name) => name !== "variable"));
  expect(await start(code, { jailed: true, nodeFlags: shed }).next()).toEqual([]);
});

test("with no jail, an escaped plugin still gets no file from Node and no variable", async () => {
  const reached = await start((await escapee(`${process.pid}`)).code, { jailed: false }).next();
  for (const name of ["data folder", "home folder", "variable"]) expect(reached).not.toContain(name);
});

jailTest("the jail holds under a kernel that runs as an ordinary user", async () => {
  const { code, dirs } = await escapee("Number(process.title)");
  const script = scriptOf(code);
  const program = kernelProgram(`
    const walls = await api.findWalls();
    const answers = [];
    for (const jailed of [false, true]) {
      const nodeFlags = [...${JSON.stringify(shed)}, "--title=" + process.pid];
      const confined = api.launch(walls, { runtime: "worker", jailed, script: ${JSON.stringify(script)}, nodeFlags });
      confined.ref();
      confined.output.on("data", (line) => answers.push(JSON.parse(line)));
      await confined.exited;
      confined.release();
    }
    console.log(JSON.stringify({ uid: process.getuid(), answers }));`);
  const home = dirname(program);
  let node = process.execPath;
  let user = {};
  if (process.getuid?.() === 0) {
    // Root's own engine is closed to other users, so this one gets a copy.
    for (const { from, to } of engineSpec(walls.engine).mounts.filter(({ to }) => to.startsWith("/engine/"))) {
      cpSync(from, join(home, to.slice("/engine".length)), { recursive: true, dereference: true });
    }
    // conda's OpenSSL has the path of its settings built in, and fails if that is closed rather than missing.
    const crypto = join(home, "lib/libcrypto.so.3");
    const prefix = dirname(dirname(walls.engine.node));
    if (existsSync(crypto)) {
      const moved = readFileSync(crypto, "latin1").replaceAll(prefix, "/".padEnd(prefix.length, "x"));
      writeFileSync(crypto, moved, "latin1");
    }
    cpSync(walls.jail.bwrap, join(home, "bin/bwrap"), { dereference: true });
    const libcap = join(dirname(walls.jail.bwrap), "../lib/libcap.so.2");
    if (existsSync(libcap)) cpSync(libcap, join(home, "lib/libcap.so.2"), { dereference: true });
    for (const dir of [home, dirname(script), ...dirs]) chmodSync(dir, 0o755);
    node = join(home, "bin/node");
    user = { uid: 65534, gid: 65534, env: { PATH: `${home}/bin:/usr/bin:/bin`, HOME: home, CANARY: "canary" } };
  }
  const { uid, answers } = JSON.parse((await run(node, [program], { cwd: "/", ...user })).stdout);
  expect(uid).not.toBe(0);
  expect(answers).toEqual([ALL.filter((name) => name !== "variable"), []]);
});

jailTest("a jail has nothing to write to, no capability, no other process and a name of its own", async () => {
  const code = `
    const mounts = fs.readFileSync("/proc/self/mounts", "utf8").trim().split("\\n").map((line) => line.split(" "));
    const status = fs.readFileSync("/proc/self/status", "utf8");
    say({
      writable: mounts.filter(([, , , options]) => !options.startsWith("ro")),
      write: ["/file", "/engine/file", "/glovebox/file"].map((path) => outcome(() => fs.writeFileSync(path, ""))),
      settings: outcome(() => fs.accessSync("/proc/sys/kernel/core_pattern", fs.constants.W_OK)) === "done",
      capabilities: status.match(/Cap(Inh|Prm|Eff|Amb):.*/g).map((line) => parseInt(line.slice(7), 16)),
      canGainAny: !/NoNewPrivs:\\s*1/.test(status),
      processes: fs.readdirSync("/proc").filter((name) => /^\\d+$/.test(name)),
      session: fs.readFileSync("/proc/self/stat", "utf8").split(" ")[5],
      program: require("node:child_process").spawnSync(process.execPath, ["--version"]).error?.code,
      hostname: require("node:os").hostname(),
      paths: [...process.argv, process.cwd()],
      absent: ["/etc", "/home", "/root", "/tmp", "/dev", "/sys", "/bin"].every((path) => !fs.existsSync(path)),
    });`;
  expect(hostname()).not.toBe("glovebox");
  expect(await start(code, { jailed: true, nodeFlags: shed }).next()).toEqual({
    writable: [],
    write: ["EROFS", "EROFS", "EROFS"],
    settings: false,
    capabilities: [0, 0, 0, 0],
    canGainAny: false,
    processes: ["1"],
    session: "1",
    program: "EPERM",
    hostname: "glovebox",
    paths: ["/engine/bin/node", "/script/script.cjs", "isolate", "/engine/node_modules/isolated-vm", "/"],
    absent: true,
  });
});

jailTest("native code in a jail gets no user namespace, no hidden memory and no new process", () => {
  const [unshare, memfd, shmget] = process.arch === "x64" ? [272, 319, 29] : [97, 279, 194];
  const perl = `
    my $name = "x";
    print "memfd " if syscall(${memfd}, $name, 0) >= 0;
    print "shm " if syscall(${shmget}, 0, 4096, 0600) >= 0;
    my $pid = fork; exit if defined $pid && $pid == 0;
    print "fork " if $pid;
    print "namespace " if syscall(${unshare}, 0x10000000) == 0;
    print "end";`;
  const system = ["/usr", "/lib", "/lib64"].map((dir) => ({ from: dir, to: dir, mode: "optional" }));
  const mounts = [...system, { to: "/dev/null", content: Buffer.alloc(0) }];
  const spec = { ...engineSpec(walls.engine), mounts, command: ["/usr/bin/perl", "-e", perl] };
  const { words, inputs } = jailCommand(walls.jail, spec, 3);
  const printed = (command: string[]) =>
    spawnSync("/bin/sh", ["-c", 'exec "$@" 3<&0 4</dev/null', "sh", ...command], { input: inputs[0], encoding: "utf8" })
      .stdout;
  expect(printed(words.toSpliced(words.indexOf("--seccomp"), 2))).toBe("memfd shm fork end");
  expect(printed(words)).toBe("end");
});

test("where there is no jail, asking for one is refused with the mend", async () => {
  vi.stubEnv("GLOVEBOX_JAIL", "off");
  const without = await findWalls().finally(() => vi.unstubAllEnvs());
  expect(without.jail).toBeUndefined();
  expect(() => launch(without, { runtime: "worker", jailed: true })).toThrow(
    expect.objectContaining({ code: "JAIL_MISSING", message: expect.stringContaining("GLOVEBOX_JAIL=off") }),
  );
});
