// Glovebox as its users get it: installed by npm into an empty folder outside the clone.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { folder, ROOT, writeFiles } from "../support/files.ts";
import { jailTest, walls } from "../support/jail.ts";
import { plugin } from "../support/kernel.ts";
import { modelServer } from "../support/model-server.ts";
import { follow, pageOf } from "../support/reader.ts";
import { packCopy, shell, userEnv } from "./installing.ts";

const { devDependencies: versions } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
/** Where the tests themselves run on Node 24 or later, the two are the same. */
const NODES = { "this Node": process.execPath, "the engine's Node": walls.engine.node };
const INSTALL = ["install", "--no-audit", "--no-fund", "--prefer-offline"];

const sources = {};
beforeAll(async () => {
  const { tarball, gitUrl } = await packCopy();
  Object.assign(sources, { "the tarball": tarball, "a git URL": gitUrl });
}, 600_000);

test("publint and arethetypeswrong find nothing wrong for ESM", async () => {
  const run = shell(process.execPath);
  await run(ROOT, "npx", "publint", "--strict", sources["the tarball"]);
  await run(ROOT, "npx", "attw", sources["the tarball"], "--profile", "esm-only");
});

describe("a plain install", () => {
  const project = folder({ "package.json": '{ "type": "module" }' });
  const run = shell(process.execPath);
  beforeAll(() => run(project, "npm", ...INSTALL, sources["the tarball"]), 600_000);

  // npm installs isolated-vm only on the engine's Node. On an older one it goes into the cache folder.
  test("takes at most 80 MB, apart from the engine", async () => {
    const size = await run(project, "du", "-sm", "--exclude=isolated-vm", "node_modules");
    expect(Number.parseInt(size, 10)).toBeLessThanOrEqual(80);
  });

  test.each([
    ["openai", "openai"],
    ["anthropic", "@anthropic-ai/sdk"],
  ])("asks a model through %s's bundled client, whose licence it ships", async (provider, client) => {
    const { llm } = await modelServer(["Hello."]);
    const ask = 'return { observations: await ctx.llm.complete({ messages: [{ role: "user", content: "Hi" }] }) };';
    const plugins = [{ path: plugin("acme.ask", { ask }, { permissions: ["llm_call"] }), grants: ["llm_call"] }];
    const program = `import { Kernel } from "glovebox";
      const kernel = await Kernel.open(${JSON.stringify({ dataDir: folder(), llm: llm(provider), plugins })});
      console.log((await kernel.call("ask")).observations.text);
      await kernel.close();`;
    writeFiles(project, { "ask.js": program });
    expect(await run(project, "node", "ask.js")).toBe("Hello.\n");
    expect(existsSync(join(project, "node_modules", client))).toBe(false);
    for (const part of ["chunks", "cli"]) {
      const licences = readFileSync(join(project, "node_modules/glovebox/dist", part, "THIRD_PARTY_LICENSES"), "utf8");
      expect(licences).toContain(`\n${client} `);
    }
  });
});

const CONSUMER = `
import { type ApiContext, type ApiFunction, type CallResult, Kernel, type LlmOptions } from "glovebox";
import { definePlugin } from "glovebox/sdk";
import { direct, sandboxed } from "glovebox/testing";

const whoami: ApiFunction = (_args, { userId }: ApiContext) => userId;
export const llm: LlmOptions = { provider: "openai", model: "any" };
const kernel = await Kernel.open({ plugins: ["words"], api: { whoami } });
const plugin = definePlugin<{ text: string }>({ execute: (_capability, { text }) => ({ metrics: { words: text.length } }) });
const walled = await sandboxed("words");
const results: CallResult[] = [];
for (const each of [kernel, walled, await direct(plugin, "words")]) results.push(await each.call("words.count", { text: "a b" }));
console.log(results.map(({ metrics }) => metrics.words).join());
await Promise.all([kernel.close(), walled.close()]);
// @ts-expect-error: the types are real ones.
export const wrong = () => kernel.call(1);
`;

describe.each(Object.keys(NODES).flatMap((node) => ["the tarball", "a git URL"].map((source) => [source, node])))(
  "installed from %s on %s",
  (source, node) => {
    const project = folder({ "package.json": '{ "type": "module" }' });
    const run = shell(NODES[node], { GLOVEBOX_DATA_DIR: join(folder(), "data") });
    const glovebox = async (...args) => JSON.parse(await run(project, "npx", "--no", "glovebox", ...args, "--json"));
    const count = (...flags) => glovebox("call", "words.count", "--input", '{"text":"a b"}', ...flags);

    test("a plugin is made, called, checked, packed, installed and enabled, and the penguins are scored", async () => {
      await run(project, "npm", ...INSTALL, sources[source], `@types/node@${versions["@types/node"]}`);
      // npm skips isolated-vm on an older Node, so this also shows which Node ran it.
      if (NODES[node] === walls.engine.node) expect(existsSync(join(project, "node_modules/isolated-vm"))).toBe(true);
      await glovebox("new", "words");
      expect((await count("--plugin", "words")).metrics).toEqual({ words: 2 });
      expect(await glovebox("check", "words")).toMatchObject({ ok: true, examples: [{ status: "passed" }] });
      await glovebox("plugins", "install", (await glovebox("pack", "words")).file);
      await glovebox("plugins", "enable", "words");
      expect((await count()).metrics).toEqual({ words: 2 });
      const report = await glovebox("run", "node_modules/glovebox/examples/penguins/contract.yaml");
      expect(report).toMatchObject({ status: "succeeded", metrics: { accuracy: 0.9884 } });
    });

    jailTest("the README's three starts print what it says", async () => {
      const env = userEnv(NODES[node], { GLOVEBOX_DATA_DIR: join(folder(), "data") });
      const [, starts] = /^## Start\n(.*?)^## /ms.exec(pageOf("README.md"));
      const printed = await follow(starts, { cwd: project, env, prelude: "cp -r node_modules/glovebox/examples ." });
      expect([...printed.keys()].join("\n")).toMatch(/glovebox wrap.*glovebox score.*node host/s);
    });

    test("a strict project with only @types/node compiles against all three exports, and runs", async () => {
      const compilerOptions = {
        ...{ strict: true, exactOptionalPropertyTypes: true, noUncheckedIndexedAccess: true, skipLibCheck: false },
        ...{ module: "nodenext", target: "es2022", lib: ["es2022"], types: ["node"] },
      };
      writeFiles(project, {
        "use.ts": CONSUMER,
        "tsconfig.json": JSON.stringify({ compilerOptions, files: ["use.ts"] }),
      });
      await run(project, join(ROOT, "node_modules/.bin/tsc"));
      // The installed plugin has the folder's id.
      await glovebox("plugins", "remove", "words");
      expect(await run(project, "node", "use.js")).toBe("2,2,3\n");
    });

    test("after one npm install, the new plugin's tests and type check pass, with the same Glovebox", async () => {
      const words = join(project, "words");
      // As in the tutorial: before the install, npx finds the project's Glovebox from inside the plugin's folder.
      await run(words, "npx", "--no", "glovebox", "types");
      await run(words, "npm", ...INSTALL);
      expect(realpathSync(join(words, "node_modules/glovebox"))).toBe(join(project, "node_modules/glovebox"));
      expect(existsSync(join(words, "node_modules/glovebox/dist/schemas/manifest.json"))).toBe(true);
      expect(await run(words, "npm", "test")).toMatch(/Tests +4 passed/);
      await run(words, "npm", "run", "typecheck");
    });

    if (source !== "the tarball" || node !== "this Node") return;
    jailTest("the other templates' tests pass too", async () => {
      const words = join(project, "words");
      for (const type of ["evaluator", "reasoner", "executor"]) await glovebox("new", `words/${type}`, "--type", type);
      expect(await run(words, "npm", "test", "--", "evaluator", "reasoner", "executor")).toMatch(
        /Test Files +3 passed/,
      );
    });
  },
);
