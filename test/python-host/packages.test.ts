import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseManifest } from "../../src/formats/manifest.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import { folder, writeFiles } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { open } from "../support/kernel.ts";
import { codeRunner, runner, runnerFiles } from "./support.ts";

const parse = (manifest) => parseManifest(runnerFiles("py", manifest)["plugin.yaml"], "plugin.yaml", DEFAULT_LIMITS);

test("an entrypoint that is a Python file makes the runtime python", () => {
  const entrypoints = ["main.py", "src/main.py:Mean", "index.ts"];
  expect(entrypoints.map((entrypoint) => parse({ entrypoint }).runtime)).toEqual(["python", "python", "isolate"]);
});

test.each([
  [{ runtime: "worker" }, /runtime worker cannot run/],
  [{ runtime: "python", entrypoint: "main:Mean" }, /Write FILE.py or FILE.py:Class/],
  [{ dependencies: ["pypi:numpy@^1.2"] }, /pypi:name>=1.2/],
  [{ dependencies: ["pypi:--index-url"] }, /pypi:name>=1.2/],
  [{ dependencies: ["pypi:numpy==1'; ls '"] }, /pypi:name>=1.2/],
  [{ dependencies: ["pypi:numpy===';ls'"] }, /pypi:name>=1.2/],
  [{ dependencies: ["npm:zod"] }, /runtime python cannot import/],
  [{ entrypoint: "index.ts", dependencies: ["pypi:numpy"] }, /runtime isolate cannot import/],
])("a manifest with %j is refused", (manifest, message) => {
  expect(() => parse(manifest)).toThrow(message);
});

test("the digest of a Python plugin covers every module, and is the same for its folder and its ZIP", async () => {
  const kernel = await open();
  const dir = runner("py", { files: { "lib/deep/unused.py": "a = 1" } });
  const digest = async (source = dir) => (await kernel.plugins.load(source)).digest;
  const first = await digest();
  const litter = ["notes.txt", "__pycache__/main.cpython-311.pyc", ".git/hook.py", "env/pyvenv.cfg", "env/lib/x.py"];
  writeFiles(dir, Object.fromEntries(litter.map((name) => [name, "x"])));
  expect([await digest(), await digest(await kernel.plugins.pack(dir))]).toEqual([first, first]);

  const digests = new Set([first]);
  for (const name of ["lib/deep/unused.py", "new.py", "lib/fast.so"]) {
    writeFiles(dir, { [name]: "a = 2" });
    digests.add(await digest());
  }
  expect(digests.size).toBe(4);
});

jailTest("only a Python plugin's own sources and assets reach it, and no .pyc decides what runs", async () => {
  const outside = folder({ "secret.py": "" });
  const files = { "helper.py": "said = 'compiled'", "data/rows.csv": "a,b", "labels.csv": "hidden" };
  const dir = runner("py", { files, assets: ["data", "__pycache__", "*.pyc"] });
  const compile = `import py_compile as c
for to in (None, "gone.pyc"): c.compile("helper.py", to, invalidation_mode=c.PycInvalidationMode.UNCHECKED_HASH)`;
  const python = (code) => execFileSync("python3", ["-E", "-c", code], { cwd: dir, encoding: "utf8" }).trim();
  python(compile);
  writeFiles(dir, { "helper.py": "said = 'source'" });
  expect(python("import helper, gone; print(helper.said)")).toBe("compiled");
  symlinkSync(join(outside, "secret.py"), join(dir, "secret.py"));
  symlinkSync(outside, join(dir, "linked"));

  const { run } = codeRunner(await open({ plugins: [dir] }), "py");
  const code = `import helper, pathlib
root = pathlib.Path(helper.__file__).parent
result = [helper.said, sorted(str(path.relative_to(root)) for path in root.rglob("*.*"))]`;
  expect(await run(code)).toEqual(["source", ["data/rows.csv", "helper.py", "main.py"]]);
});
