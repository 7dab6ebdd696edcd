import { expect, vi } from "vitest";
import { WarmParent } from "../../host/jail/index.ts";
import { jailTest } from "../support/jail.ts";
import { open } from "../support/kernel.ts";
import { codeRunner, runner } from "./support.ts";

const [ann, bob] = [{ userId: "ann" }, { userId: "bob" }];
const LIST = "result = sorted(os.listdir(context.workspace))";
const write = (name, bytes = 1) => `(context.workspace / "${name}").write_bytes(bytes(${bytes}))`;

async function start(limits = {}) {
  const forks = vi.spyOn(WarmParent.prototype, "fork").mockClear();
  const kernel = await open({ plugins: [runner("py", { permissions: ["file_read", "file_write"] })], limits });
  for (const permission of ["file_read", "file_write"]) await kernel.plugins.grant("py", permission);
  return { kernel, lastChild: () => forks.mock.results.at(-1).value, ...codeRunner(kernel, "py") };
}

jailTest("a Python scope has its own workspace mounted, and no way to another's", async () => {
  const { kernel, run, lastChild } = await start();
  await run(write("ann.txt"), ann);
  expect(await run("result = [each.name for each in context.files.list()]", ann)).toEqual(["ann.txt"]);
  const search = `import glob
result = [os.path.basename(each) for top in ("/glovebox", "${kernel.dataDir}") for each in glob.glob(f"{top}/**/ann.txt", recursive=True)]`;
  expect([await run(search, ann), await run(search, bob)]).toEqual([["ann.txt"], []]);

  await run("pass", { userId: "ann", sessionId: "other" });
  await kernel.forget({ userId: "ann" });
  expect(lastChild().root()).toBeUndefined();
  await run(write("new.txt"), ann);
  expect(await run(LIST, ann)).toEqual(["new.txt"]);
});

jailTest("the jail's own mounts cannot cover an environment in /workspace or /run", async () => {
  const { run } = await start();
  const mounts = await run(`result = [line.split()[4] for line in open("/proc/self/mountinfo")]`);
  expect(mounts).toContain("/glovebox/workspace");
  expect(mounts.filter((path) => ["/workspace", "/run"].includes(path))).toEqual([]);
});

jailTest("revoking file_write ends a Python process that has the mount, and it starts again without it", async () => {
  const { kernel, attempt, run, lastChild } = await start();
  await run(write("kept.txt"));
  const onProgress = () => void kernel.plugins.revoke("py", "file_write");
  const { error } = await attempt("context.progress(0.5); time.sleep(60)", { onProgress });
  expect(error).toMatchObject({ code: "CRASHED", message: expect.stringContaining("file_write was revoked") });
  expect(await run(`result = os.path.exists("/glovebox/workspace/kept.txt") or os.listdir(context.workspace)`)).toEqual(
    [],
  );

  await kernel.plugins.grant("py", "file_write");
  expect(await run(LIST)).toEqual(["kept.txt"]);
  await kernel.plugins.revoke("py", "file_write");
  expect((await lastChild().exited).detail).toContain("SIGKILL");
});

jailTest("a mounted workspace is held to its quota, and is read-only until the plugin has made room", async () => {
  const { attempt, run, lastChild } = await start({ workspaceBytes: 1 << 20 });
  const full = { code: "LIMIT_EXCEEDED", message: expect.stringContaining("workspaceBytes") };
  const big = `${write("a", 700_000)}; ${write("b", 700_000)}`;
  expect((await attempt(big, ann)).error).toMatchObject(full);
  expect(await run(`result = refusal(lambda: ${write("c")})`, ann)).toBe("EROFS");
  await run(`context.files.remove("a")`, ann);
  await run(write("c"), ann);
  expect(await run(LIST, ann)).toEqual(["b", "c"]);

  const unlinked = `import tempfile
held = [tempfile.TemporaryFile(dir=context.workspace, buffering=0) for _ in range(3)]
for file in held: file.write(bytes(700_000))
time.sleep(60)`;
  expect((await attempt(unlinked, bob)).error).toMatchObject(full);

  // The signal comes once the call is over.
  await run(
    `import signal\nsignal.signal(signal.SIGUSR1, lambda *_: [open(f"/glovebox/workspace/{n}", "wb").truncate(700_000) for n in "ab"])`,
    bob,
  );
  process.kill(lastChild().root().pid, "SIGUSR1");
  expect((await lastChild().exited).detail).toContain("SIGKILL");
});
