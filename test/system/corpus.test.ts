// Each file in corpus/cases/ uses a popular package as its own documentation does.
import { cpSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { installIfStale } from "../../scripts/install.mjs";
import { inPlainNode, observed, RUNTIMES } from "../shims/support.ts";
import { ROOT } from "../support/files.ts";
import { open, plugin } from "../support/kernel.ts";
import expected from "./corpus/expected.json" with { type: "json" };

const CORPUS = join(ROOT, "test/system/corpus");
// The bundler reads none of Glovebox's own files but those in node_modules.
const INSTALLED = join(ROOT, "node_modules/.cache/glovebox/corpus");

beforeAll(() => {
  cpSync(CORPUS, INSTALLED, { recursive: true });
  installIfStale(INSTALLED);
}, 600_000);

describe.each(readdirSync(join(CORPUS, "cases")))("%s", (file) => {
  const value = expected[file.replace(/\.js$/, "")];

  test("plain Node gives the recorded value", async () => {
    expect(await inPlainNode(join(INSTALLED, "cases", file), "main()")).toEqual(value);
  });

  for (const [runtime, runtimeTest] of RUNTIMES) {
    runtimeTest(`the ${runtime} runtime gives plain Node's value, with no setting`, async () => {
      const files = { "case.js": readFileSync(join(CORPUS, "cases", file)), "package.json": '{ "type": "module" }' };
      const dir = plugin(
        "corpus",
        { "corpus.run": "return { observations: { json: JSON.stringify(await main()) } };" },
        { runtime, top: 'import main from "./case.js";', files },
      );
      symlinkSync(join(INSTALLED, "node_modules"), join(dir, "node_modules"));
      const kernel = await open({ plugins: [dir] });
      const { json } = await observed(kernel.call("corpus.run"));
      expect(JSON.parse(json)).toEqual(value);
    });
  }
});
