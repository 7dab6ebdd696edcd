import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/files.ts";
import { CLI } from "../support/kernel.ts";
import { follow, pageOf } from "../support/reader.ts";
import { typeErrors, workplace } from "./support.ts";

test("the tutorial's commands print what it says, and its code compiles", async () => {
  const { cwd, env } = workplace();
  // The real npm install is tried in test/system/guides.test.ts.
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/glovebox"));
  for (const name of ["vitest", ".bin"]) symlinkSync(join(ROOT, "node_modules", name), join(cwd, "node_modules", name));
  await follow(pageOf("docs/tutorial.md"), {
    cwd,
    env: { ...process.env, ...env, CLI, NODE: process.execPath, NO_COLOR: "1", FORCE_COLOR: undefined },
    prelude: 'npx() { shift; "$NODE" "$CLI" "$@"; }; npm() { [ "$1" = install ] || command npm "$@"; }',
  });
  expect(await typeErrors(join(cwd, "words"))).toEqual([]);
}, 180_000);
