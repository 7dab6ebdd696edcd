import { execFile } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { folder, ROOT } from "../support/files.ts";
import { open, plugin, pluginFiles } from "../support/kernel.ts";

const inside = (name, files) =>
  Object.fromEntries(Object.entries(files).map(([file, text]) => [`${name}/${file}`, text]));
const GOOD = inside("good", pluginFiles("acme.good", { good: "" }));

test.each([
  ["a manifest with a fault", inside("second", { "plugin.yaml": "id: [" })],
  ["a manifest that is too large", inside("second", { "plugin.yaml": "#".repeat(2e6) })],
  ["a damaged ZIP", { "second.zip": "PK" }],
  ["a syntax error", inside("second", pluginFiles("acme.second", { bad: "(" }))],
  ["a missing import", inside("second", pluginFiles("acme.second", { bad: "" }, { top: 'import "./gone.ts";' }))],
  ["a top level that throws", inside("second", pluginFiles("acme.second", { bad: "" }, { top: "null.x;" }))],
])("in a folder of plugins, the one with %s is named", async (_, files) => {
  const opening = open({ plugins: [folder({ ...GOOD, ...files })] });
  const error = await opening.then(
    async (kernel) => (await kernel.call("bad")).error,
    (thrown) => thrown,
  );
  expect(error.message).toContain("second");
});

test("a grant of a closed folder is refused with the reason, in an entry and as a stored decision", async () => {
  const path = plugin("acme.reader", { read: "" }, { permissions: ["file_read"] });
  const kernel = await open({ plugins: [path], engine: false });
  const { dataDir } = kernel;
  mkdirSync(join(dataDir, "mine"));
  const grant = (target) => ({ permission: "file_read", targets: [target] });
  const refusal = /cannot be granted: .* is Glovebox's data folder, which is closed/;
  await expect(kernel.plugins.grant("acme.reader", "file_read", join(dataDir, "mine"))).rejects.toThrow(refusal);
  await expect(open({ dataDir, plugins: [{ path, grants: [grant(dataDir)] }] })).rejects.toThrow(refusal);
  await expect(open({ plugins: [path, { id: "acme.reader", grants: [grant("/sys")] }] })).rejects.toThrow("closed");
  expect((await kernel.plugins.grant("acme.reader", "file_read", join(dataDir, ".."))).grants).toHaveLength(1);
});

test.each([
  ["esm", "app.mjs"],
  ["cjs", "app.cjs"],
])("an application bundled as %s is told to mark glovebox as external, and then works", async (format, name) => {
  const dir = folder({
    "app.js": 'import { Kernel } from "glovebox"; console.log(typeof Kernel.open);',
    "node_modules/.keep": "",
  });
  symlinkSync(ROOT, join(dir, "node_modules/glovebox"));
  const run = async (options, file) => {
    const outfile = join(dir, file);
    await build({
      entryPoints: [join(dir, "app.js")],
      bundle: true,
      platform: "node",
      logLevel: "silent",
      outfile,
      ...options,
    });
    return promisify(execFile)(process.execPath, [outfile]).catch((error) => error);
  };
  expect((await run({ format }, name)).stderr).toMatch(/^Error: Glovebox cannot be bundled.*--external:glovebox/m);
  expect((await run({ format: "esm", external: ["glovebox"] }, "app.mjs")).stdout).toBe("function\n");
});
