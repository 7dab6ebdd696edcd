// There is one way into a jail, so that an audit of the jail has one file to read.
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/files.ts";

const sources = ["src", "host", "sandbox", "plugins"]
  .flatMap((side) => readdirSync(join(ROOT, side), { recursive: true }).map((name) => join(side, name)))
  .filter((file) => /\.[cm]?[jt]sx?$/.test(file))
  .map((file) => ({ file, text: readFileSync(join(ROOT, file), "utf8") }));

const filesWith = (pattern: RegExp) => sources.filter(({ text }) => pattern.test(text)).map(({ file }) => file);

test("exactly one file writes bubblewrap's arguments", () => {
  const options = [
    ...[
      "unshare-[a-z-]+",
      "share-net",
      "(ro-|dev-)?bind(-try|-data|-fd)?",
      "[a-z-]*overlay[a-z-]*",
      "tmpfs",
      "symlink",
    ],
    ...["remount-ro", "(add-)?seccomp(-fd)?", "cap-(add|drop)", "(set|unset|clear)env", "info-fd", "proc", "dev"],
    ...["[a-z-]*userns[a-z0-9-]*", "as-pid-1", "die-with-parent", "new-session", "uid", "gid"],
  ];
  const writers = filesWith(new RegExp(`["'\` ]--(${options.join("|")})["'\` ]`));
  expect(writers.map((file) => basename(file))).toEqual(["bubblewrap.ts"]);
});

test("only the launcher, and the script that launches a job on a cluster, ask for those arguments", () => {
  expect(filesWith(/(?<!function )\bjailCommand\(/).sort()).toEqual([
    "host/executors/launcher.ts",
    expect.stringMatching(/^host\/\w+\/launcher\.ts$/),
  ]);
});
