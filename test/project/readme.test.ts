import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folder, ROOT } from "../support/files.ts";
import { jailTest } from "../support/jail.ts";
import { CLI } from "../support/kernel.ts";
import { follow, pageOf } from "../support/reader.ts";

const page = pageOf("README.md");

// test/system/package.test.ts and guides.test.ts also run the blocks that download a package.
jailTest("the README's starts that need no registry print what it says", async () => {
  const cwd = folder({ "node_modules/.keep": "" });
  symlinkSync(ROOT, join(cwd, "node_modules/glovebox"));
  const env = { ...process.env, GLOVEBOX_DATA_DIR: join(folder(), "data"), CLI, NODE: process.execPath };
  const offline = page.match(/^```.*?^```/gms).filter((block) => !/npm[ :]/.test(block));
  const printed = await follow(offline.join("\n"), {
    cwd,
    env: { ...env, NO_COLOR: "1", FORCE_COLOR: undefined },
    prelude:
      'npx() { shift; "$NODE" "$CLI" "$@"; }; mkdir examples; cp -r node_modules/glovebox/examples/{stats,scoring} examples',
  });
  expect([...printed.keys()].join("\n")).toMatch(/glovebox score.*node host/s);
});

test("the README's plugin is the one that its program calls", () => {
  expect(/^```ts\n(.*?)^```/ms.exec(page)[1]).toBe(pageOf("examples/stats/index.ts"));
});

test("the README installs, and the changelog begins with, the package's version", () => {
  const { version } = JSON.parse(pageOf("package.json"));
  expect(page).toContain(`glovebox-${version}.tgz`);
  expect(/^## (.*)/m.exec(pageOf("CHANGELOG.md"))[1]).toBe(version);
});
