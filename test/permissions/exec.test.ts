import { execFileSync, spawn } from "node:child_process";
import { chmodSync, linkSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { MiB } from "../../src/limits.ts";
import { testClock } from "../support/clock.ts";
import { folder } from "../support/files.ts";
import { EVERY_RUNTIME, jailTest } from "../support/jail.ts";
import { CLI, codeFor, plugin } from "../support/kernel.ts";
import { permissionMatrix } from "../support/permissions.ts";
import { ADA, challenge, filesUnder, granted, once } from "./storage-support.ts";

const ALL = ["system_call", "file_read", "file_write"];
const ANY = { programs: ["*"] };
const reading = (...targets) => ["system_call", { permission: "file_read", targets }];
const sh = (script, options = "{}") => `ctx.exec("sh", ["-c", ${JSON.stringify(script)}], ${options})`;

/** A sleep whose command line no other process has. */
function sleeper() {
  const command = `sleep 600.${Math.floor(Math.random() * 1e9)}`;
  const count = () =>
    execFileSync("ps", ["-A", "-o", "args="], { encoding: "utf8", maxBuffer: 1 << 26 })
      .split("\n")
      .filter((line) => line === command).length;
  return { command, until: (wanted) => vi.waitFor(() => expect(count()).toBe(wanted), { timeout: 30_000 }) };
}

afterEach(() => vi.unstubAllEnvs());

permissionMatrix(
  "system_call",
  () => ({
    body: `return (await ctx.exec("echo", ["hi"])).stdout;`,
    python: 'return (await ctx.exec("echo", ["hi"])).stdout',
    gives: "hi\n",
    manifest: { programs: ["echo"] },
  }),
  { jail: true },
);

describe.each(EVERY_RUNTIME)("programs in the %s runtime", (runtime) => {
  const code = codeFor(runtime);
  jailTest("get their arguments as text, their input and their folder, and inherit no variable", async () => {
    vi.stubEnv("INHERITED", "leak");
    const body = `await ctx.files.write("sub/run", "#!/bin/sh\\ncat > copy; echo a >&2; echo b > /dev/stderr; exit 3", { executable: true });
      return [
        await ctx.exec("./run", [], { cwd: "sub", stdin: "naïve" }),
        await ctx.files.readText("sub/copy"),
        (await ctx.exec("printf", ["%s|", "$HOME; *", ""])).stdout,
        (await ctx.exec("env", [], { env: { A: "1" } })).stdout.match(/^\\w+/gm).sort(),
        (await ${sh("kill -TERM $$; echo survived")}).exitCode,
      ];`;
    const python = `await ctx.files.write("sub/run", "#!/bin/sh\\ncat > copy; echo a >&2; echo b > /dev/stderr; exit 3", executable=True)
      return [
        await ctx.exec("./run", cwd="sub", stdin="naïve"),
        await ctx.files.read_text("sub/copy"),
        (await ctx.exec("printf", ["%s|", "$HOME; *", ""])).stdout,
        sorted(line.split("=")[0] for line in (await ctx.exec("env", env={"A": "1"})).stdout.splitlines()),
        (await ctx.exec("sh", ["-c", "kill -TERM $$; echo survived"])).exit_code,
      ]`;
    expect(await once(ALL, code(body, python), { runtime, ...ANY })).toEqual([
      { [code("exitCode", "exit_code")]: 3, stdout: "", stderr: "a\nb\n" },
      "naïve",
      "$HOME; *||",
      ["A", "HOME", "LANG", "LOGNAME", "PATH", "TMPDIR", "USER"],
      143,
    ]);
  });
});

jailTest("only declared and granted programs start, whatever PATH the plugin gives", async () => {
  const body = `await ctx.files.write("echo", "#!/bin/sh\\necho impostor", { executable: true });
    return [
      (await ctx.exec("echo", ["real"], { env: { PATH: "." } })).stdout,
      ...(await Promise.all(["cat", "ls", "./echo", "absent"].map((name) => codeOf(ctx.exec(name))))),
      await codeOf(ctx.exec("echo", [], { cwd: ".." })),
      await codeOf(ctx.exec("echo", [], { stdoutFile: "../out" })),
    ];`;
  const grants = ["file_write", { permission: "system_call", targets: ["echo", "absent"] }];
  const no = "PERMISSION_DENIED";
  const value = await once(grants, body, { programs: ["echo", "cat", "absent"] });
  expect(value).toEqual(["real\n", no, no, no, "NOT_FOUND", no, no]);
});

jailTest("a program reads granted folders, but not what is closed in them, and writes to none", async () => {
  const { dir, close } = challenge();
  const other = folder({ secret: "SECRET" });
  linkSync(join(dir, "labels.csv"), join(dir, "alias.csv"));
  // The mode is the one that /dev/null has already.
  const script = `cd ${dir}; cat guess.csv labels.csv alias.csv ${other}/secret; ls -A data
    touch new && echo wrote; chmod 666 /dev/null && echo owns; echo > /dev/null && echo null; echo tmp > /tmp/t; cat /tmp/t`;
  const more = { ...ANY, kernel: { dataDir: join(dir, "data") } };
  const { kernel, run } = await granted(reading(dir), { it: `return (await ${sh(script)}).stdout` }, more);
  expect(await run("it")).toContain("CANARY");
  await close(kernel);
  expect(await run("it")).toBe("id,label\n1,a\nnull\ntmp\n");
});

jailTest("a program reaches neither the network nor a socket in a granted folder", async () => {
  const dir = folder();
  const listen = (...where) =>
    new Promise((resolve) => {
      const server = createServer((socket) => socket.end()).listen(...where, () => resolve(server));
      onTestFinished(() => void server.close());
    });
  const [tcp] = await Promise.all([listen(0, "127.0.0.1"), listen(join(dir, "socket"))]);
  const perl = `use IO::Socket; print IO::Socket::INET->new("127.0.0.1:${tcp.address().port}") ? 1 : 0;
    print IO::Socket::UNIX->new("${dir}/socket") ? 1 : 0`;
  const body = `const ask = async (unjailed) => (await ctx.exec("perl", ["-e", ${JSON.stringify(perl)}], { unjailed })).stdout;
    return [await ask(true), await ask(false)];`;
  expect(await once(reading(dir), body, { ...ANY, entry: { unjailed: true } })).toEqual(["11", "00"]);
});

jailTest("a granted virtualenv's programs come before the system's", async () => {
  const venv = folder({ "pyvenv.cfg": "", "bin/perl": "#!/bin/sh\necho from the venv" });
  chmodSync(join(venv, "bin/perl"), 0o755);
  const value = await once(reading(venv), `return ctx.exec("perl")`, { programs: ["perl"] });
  expect(value.stdout).toBe("from the venv\n");
});

describe.each([false, true])("with unjailed: %s", (unjailed) => {
  const more = { ...ANY, entry: { unjailed } };
  const options = (rest = "") => `{ unjailed: ${unjailed}, ${rest} }`;

  jailTest("a timeout ends the whole tree, and keeps what was printed", async () => {
    const { command, until } = sleeper();
    const script = `echo out; echo err >&2; setsid ${command} & ${command}`;
    const clock = testClock();
    const body = `return failure(${sh(script, options("timeoutMs: 60_000"))})`;
    const running = once(ALL, body, { ...more, limits: { timeout_ms: 600_000 } });
    await until(2);
    clock.skip(60_000);
    expect(await running).toMatchObject({ code: "TIMEOUT", stdout: "out\n", stderr: "err\n" });
    await until(0);
  });

  jailTest("cancelling the call ends the whole tree", async () => {
    const { command, until } = sleeper();
    const { kernel } = await granted(ALL, { it: `await ${sh(`setsid ${command} & ${command}`, options())}` }, more);
    const stop = new AbortController();
    const calling = kernel.call("it", {}, { ...ADA, signal: stop.signal });
    await until(2);
    stop.abort();
    expect((await calling).error.code).toBe("CANCELLED");
    await until(0);
  });

  jailTest("nothing outlives a program, or a kernel that is killed", async () => {
    const { command, until } = sleeper();
    expect((await once(ALL, `return ${sh(`${command} &`, options())}`, more)).exitCode).toBe(0);
    await until(0);
    const path = plugin(
      "a.b",
      { it: `await ${sh(`${command} & ${command}`, options())}` },
      { permissions: ALL, ...ANY },
    );
    const flags = ["--plugin", path, "--grant", "a.b=system_call", "--unjailed", "a.b", "--data-dir", folder()];
    const kernel = spawn(process.execPath, [CLI, "call", "it", ...flags], { stdio: "ignore" });
    onTestFinished(() => void kernel.kill("SIGKILL"));
    await until(2);
    kernel.kill("SIGKILL");
    await until(0);
  });

  jailTest("the memory limit is on all processes together", async () => {
    const hog = `perl -e 'vec($x, 40e6, 8) = 1; sleep 2'`;
    const run = (script) => `await codeOf(${sh(script, options("memoryMb: 100"))})`;
    const body = `return [${run(hog)}, ${run(`for n in 1 2 3 4; do ${hog.replace("p 2", "p 20")} & done; wait`)}]`;
    expect(await once(ALL, body, more)).toEqual(["allowed", "MEMORY_LIMIT"]);
  });
});

jailTest("a signal stops one program, whose output files stay", async () => {
  const body = `const stop = new AbortController();
    const running = codeOf(${sh("echo a; echo b >&2; sleep 600", `{ signal: stop.signal, stdoutFile: "log/all", stderrFile: "log/all" }`)});
    while ((await ctx.files.readText("log/all").catch(() => "")).length < 4) await pause(10);
    stop.abort();
    return [await running, await ctx.files.readText("log/all")];`;
  expect(await once(ALL, body, ANY)).toEqual(["CANCELLED", "a\nb\n"]);
});

const piece = "head -c 100000 /dev/zero";
for (const [what, script, limit] of [
  ["prints without end", "yes", "programOutputBytes"],
  ["fills the workspace", `while :; do ${piece} > f$((n=n+1)); done`, "workspaceBytes"],
  ["fills one file", "cat /dev/zero > f", "workspaceBytes"],
  ["fills /tmp", `while :; do ${piece} > /tmp/f$((n=n+1)); done`, "workspaceBytes"],
  ["hides files in a locked folder", `mkdir d; truncate -s 1500K d/a d/b; chmod 0 d; sleep 600`, "workspaceBytes"],
  ["holds removed files", "exec 5>a 6>b; rm a b; truncate -s 1500K /dev/fd/5 /dev/fd/6; sleep 600", "workspaceBytes"],
  ["makes files without end", "while :; do : > f$((n=n+1)); done", "workspaceFiles"],
]) {
  jailTest(`a program that ${what} is stopped`, async () => {
    const limits = { programOutputBytes: MiB, workspaceBytes: 2 * MiB, workspaceFiles: 200 };
    const { kernel } = await granted(ALL, { it: `await ${sh(script)}` }, { ...ANY, kernel: { limits } });
    const { error } = await kernel.call("it", {}, ADA);
    expect(error).toMatchObject({ code: "LIMIT_EXCEEDED", message: expect.stringContaining(`limits.${limit}`) });
    expect(filesUnder(kernel.dataDir).filter((path) => path.includes("/scratch/"))).toEqual([]);
  });
}

jailTest("a call runs only so many programs at once, with no more memory than its plugin", async () => {
  const body = `const codes = await Promise.all([1, 2, 3, 4, 5].map(() => codeOf(ctx.exec("sleep", ["1"]))));
    return [...codes, await codeOf(ctx.exec("true")), await codeOf(ctx.exec("true", [], { memoryMb: 257 }))];`;
  const [ok, no] = ["allowed", "LIMIT_EXCEEDED"];
  expect(await once(ALL, body, ANY)).toEqual([ok, ok, ok, ok, no, ok, no]);
});

test("only an unjailed plugin runs a program outside the jail, or learns where its workspace is", async () => {
  const dir = folder();
  const handlers = {
    out: `await ${sh(`pwd -P > ${dir}/where`, "{ unjailed: true }")}`,
    where: "return ctx.files.workspacePath()",
  };
  const { kernel } = await granted(ALL, handlers, ANY);
  for (const name of ["out", "where"]) {
    expect((await kernel.call(name)).error.message).toContain("glovebox plugins unjail acme.keeper");
  }
  expect(readdirSync(dir)).toEqual([]);
  const { run } = await granted(ALL, handlers, { ...ANY, entry: { unjailed: true } });
  await run("out");
  expect(readFileSync(join(dir, "where"), "utf8").trim()).toBe(await run("where"));
});

test("with no jail, a program runs only for an unjailed plugin", async () => {
  vi.stubEnv("GLOVEBOX_JAIL", "off");
  const body = `return codeOf(ctx.exec("true"))`;
  expect(await once(ALL, body, ANY)).toBe("JAIL_MISSING");
  expect(await once(ALL, body, { ...ANY, entry: { unjailed: true } })).toBe("allowed");
});
