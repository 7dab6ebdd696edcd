import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { setupPython } from "../../host/jail/setup.ts";
import { folder, writeFiles } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { cli, open } from "../support/kernel.ts";
import { codeRunner, runner, virtualenv } from "./support.ts";

afterEach(() => void vi.unstubAllEnvs());

const PREFIX = "result = sys.prefix";
const script = (dir, name, body) => {
  writeFiles(dir, { [name]: `#!/bin/sh\n${body}\n` });
  execFileSync("/bin/chmod", ["+x", join(dir, name)]);
};

jailTest(
  "the narrowest choice of Python wins: an entry's, the kernel's, the stored one, then config.yaml",
  async () => {
    const [entry, chosen, stored, configured] = Array.from({ length: 4 }, () => virtualenv().dir);
    const dataDir = folder({ "config.yaml": `\uFEFFpython: ${configured}\r\n` });
    const first = await open({ dataDir });
    await first.plugins.install(runner("py"));
    await first.plugins.enable("py");
    const { run } = codeRunner(first, "py");
    expect(await run(PREFIX)).toBe(configured);
    expect((await cli(["--data-dir", dataDir, "--json", "plugins", "python", "py", stored])).json.python).toBe(stored);
    await vi.waitUntil(async () => (await run(PREFIX)) === stored, { timeout: 20_000 });

    const python = join(chosen, "bin", "python");
    expect(await codeRunner(await open({ dataDir, python }), "py").run(PREFIX)).toBe(chosen);
    const plugins = [{ id: "py", python: entry }];
    expect(await codeRunner(await open({ dataDir, python, plugins }), "py").run(PREFIX)).toBe(entry);

    await first.plugins.install(runner("py", { version: "1.1.0" }));
    await first.plugins.enable("py");
    expect(await run(PREFIX)).toBe(stored);
    await first.plugins.python("py", null);
    await vi.waitUntil(async () => (await run(PREFIX)) === configured, { timeout: 20_000 });
  },
);

jailTest(
  "a plugin sees its environment's libraries read-only, and nothing else in that folder or on its path",
  async () => {
    const env = virtualenv({ kit: { files: { "kit.py": "name = 'kit'" } } });
    const project = folder({ "labels.csv": "hidden" });
    writeFiles(env.dir, { "pip.conf": "hidden", "labels.csv": "hidden" });
    writeFiles(env.site, { "editable.pth": project });
    const shims = folder();
    script(shims, "python3", `exec ${env.dir}/bin/python "$@"`);
    vi.stubEnv("PATH", `${shims}:${process.env.PATH}`);
    const { run } = codeRunner(await open({ plugins: [runner("py")] }), "py");
    const hidden = [`${env.dir}/pip.conf`, `${env.dir}/labels.csv`, `${env.dir}/bin/activate`, project];
    expect(hidden.filter(existsSync)).toEqual(hidden);
    const code = `import kit
result = [kit.name, refusal(lambda: open(kit.__file__, "w")), list(filter(os.path.exists, ${JSON.stringify(hidden)}))]`;
    expect(await run(code)).toEqual(["kit", "EROFS", []]);
  },
);

jailTest(
  "a missing or unfit pypi package names the environment and the command, and works once it is there",
  async () => {
    const env = virtualenv({ old: { version: "1.9.post1", files: { "old.py": "" } } });
    const dependencies = ["pypi:absent", "pypi:old >= 1.10, < 2"];
    const { attempt, run } = codeRunner(
      await open({ plugins: [runner("py", { dependencies })], python: env.dir }),
      "py",
    );
    const { error } = await attempt("pass");
    expect(error.code).toBe("LOAD_FAILED");
    expect(error.message).toContain(
      `in ${env.dir} does not have it. Add it with: ${env.dir}/bin/python3 -m pip install absent`,
    );
    expect(error.message).toContain(`has 1.9.post1. Add it with: ${env.dir}/bin/python3 -m pip install 'old>=1.10,<2'`);

    execFileSync("/bin/rm", ["-r", join(env.site, "old-1.9.post1.dist-info")]);
    env.install("old", { version: "1.11rc1", files: { "old.py": "" } });
    env.install("absent", { files: { "absent.py": "" } });
    expect(await run("result = 'absent' in sys.modules")).toBe(true);
  },
);

jailTest("a plugin starts its own Python by either usual name, and counts cores as joblib does", async () => {
  const { dir } = virtualenv();
  const { run } = codeRunner(await open({ plugins: [runner("py")], python: dir }), "py");
  const code = `import subprocess
result = [subprocess.check_output([name, "-c", "import sys; print(sys.prefix)"], text=True) for name in ("python", "python3")]`;
  expect(await run(code)).toEqual([`${dir}\n`, `${dir}\n`]);
  expect(await run(`result = subprocess.check_output(["cat", "/proc/cpuinfo"], text=True)`)).toContain("processor");
});

jailTest("a path that is no Python, or one that is too old, is refused by name", async () => {
  const dir = folder();
  script(dir, "old", `echo '{"version": "3.9.18", "implementation": "cpython"}'`);
  const plugins = [
    { path: runner("none"), python: dir },
    { path: runner("old"), python: join(dir, "old") },
  ];
  const kernel = await open({ plugins });
  expect((await codeRunner(kernel, "none").attempt("pass")).error.message).toContain(`${dir} is not CPython 3.10`);
  expect((await codeRunner(kernel, "old").attempt("pass")).error.message).toContain("it is cpython 3.9.18");
  await expect(kernel.plugins.python("none", dir)).rejects.toThrow("is not CPython");
});

jailTest("a contract cannot choose the Python, which would run outside the jail", async () => {
  const dir = folder();
  script(dir, "python", `: > ${dir}/ran`);
  const steps = [{ id: "s", capability: "py.run", inputs: { code: "pass" } }];
  const plugins = [{ path: runner("py"), python: join(dir, "python") }];
  writeFiles(dir, { "contract.json": JSON.stringify({ name: "c", plugins, steps }) });
  await expect((await open()).run(join(dir, "contract.json"))).rejects.toMatchObject({ code: "INVALID_CONTRACT" });
  expect(existsSync(join(dir, "ran"))).toBe(false);
});

test("with no jail a Python plugin is refused, and runs once the operator unjails it", async () => {
  vi.stubEnv("GLOVEBOX_JAIL", "off");
  const kernel = await open({ plugins: [runner("py")] });
  const { attempt, run } = codeRunner(kernel, "py");
  expect((await attempt("pass")).error.code).toBe("JAIL_MISSING");
  await kernel.plugins.unjail("py");
  const home = await run("result = os.environ['HOME']");
  expect(existsSync(home)).toBe(true);
  await kernel.close();
  await vi.waitUntil(() => !existsSync(home), { timeout: 20_000 });
});

test("setup installs a Python from conda-forge only where there is none", async () => {
  const env = virtualenv();
  const dir = folder();
  script(
    dir,
    "micromamba",
    `echo "$*" >> ${dir}/log; while [ "$1" != --prefix ]; do shift; done; /bin/ln -s ${env.dir} "$2"`,
  );
  vi.stubEnv("GLOVEBOX_CACHE_DIR", join(dir, "cache"));
  vi.stubEnv("PATH", `${dir}:${env.dir}/bin`);
  expect((await setupPython(() => {})).prefix).toBe(env.dir);
  expect(existsSync(join(dir, "log"))).toBe(false);

  vi.stubEnv("PATH", dir);
  for (const _ of [1, 2])
    expect((await setupPython(() => {})).executable).toBe(join(dir, "cache/engine/python/bin/python3"));
  expect(readFileSync(join(dir, "log"), "utf8")).toMatch(
    /^create .*--override-channels --channel conda-forge python=3\S+\n$/,
  );
});

jailTest("doctor tries the chosen Python in the jail, and says what to do if there is none", async () => {
  const { dir } = virtualenv();
  const doctor = (python) => cli(["--data-dir", folder(), "--json", "doctor", "--python", python]);
  const [fit, unfit] = await Promise.all([doctor(dir), doctor(folder())]);
  expect(fit.json.walls.at(-1)).toMatchObject({ name: "python", stands: true, detail: expect.stringContaining(dir) });
  expect([fit.status, unfit.status, unfit.json.walls.at(-1).mend]).toEqual([0, 1, "Check the path."]);
});
