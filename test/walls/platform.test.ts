import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { engineMissing } from "../../host/jail/find.ts";
import { thisPlatform } from "../../host/jail/platform.ts";
import { folder, ROOT } from "../support/files.ts";
import { CLI } from "../support/kernel.ts";

test.each([
  [{ os: "linux", arch: "x64", glibc: "2.31" }, /needs glibc 2\.34 or later, and this machine has 2\.31/],
  [{ os: "linux", arch: "arm64", glibc: "2.4" }, /needs glibc 2\.34/],
  [{ os: "linux", arch: "x64", glibc: undefined }, /has musl.*system's own Node 24/],
  [{ os: "darwin", arch: "x64", glibc: undefined }, /only for Apple silicon/],
  [{ os: "linux", arch: "ppc64", glibc: "2.36" }, /x64 or arm64/],
  [{ os: "darwin", arch: "arm64", glibc: undefined }, /glovebox setup$/],
  [thisPlatform(), /glovebox setup$/],
])("with no engine on %j, the error ends with what is needed", (platform, fix) => {
  expect(engineMissing([], platform).message.split("\n").at(-1)).toMatch(fix);
});

test.each([CLI, join(ROOT, "dist/index.js")])(
  "on a glibc too old for SQLite, %s names the one that is needed",
  (program) => {
    const old = `process.dlopen = () => { throw new Error("version GLIBC_2.29 not found"); };
    process.report.getReport = () => ({ header: { glibcVersionRuntime: "2.28" } });`;
    const preload = join(folder({ "old.cjs": old }), "old.cjs");
    const { stderr } = spawnSync(process.execPath, ["--require", preload, program], { encoding: "utf8" });
    expect(stderr).toContain("needs glibc 2.34 or later, and this machine has 2.28");
  },
);
