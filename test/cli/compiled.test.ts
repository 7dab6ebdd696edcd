import { execFileSync } from "node:child_process";
import { readdirSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folder } from "../support/files.ts";
import { CLI, cli, plugin } from "../support/kernel.ts";
import { modelServer } from "../support/model-server.ts";

const help = (cache, flags = []) =>
  execFileSync(process.execPath, [...flags, CLI, "--help"], {
    env: { ...process.env, GLOVEBOX_CACHE_DIR: cache },
  }).toString();

test("the command line uses its compiled code again, and replaces a file that was cut short", () => {
  const cache = folder();
  const first = help(cache);
  expect(first).toContain("Usage: glovebox");
  const [name] = readdirSync(join(cache, "code"));
  const file = join(cache, "code", name);
  const { ino } = statSync(file);
  expect(help(cache)).toBe(first);
  expect(statSync(file).ino).toBe(ino);

  truncateSync(file, 1000);
  expect(help(cache)).toBe(first);
  expect(statSync(file).size).toBeGreaterThan(1000);
});

test("a first run that collects much garbage keeps as much code as a short one", () => {
  const churn = 'process.on("exit", () => { for (let n = 0; n < 100; n++) new ArrayBuffer(2 ** 27); });';
  const [short, long] = ["", churn].map((preload) => {
    const cache = folder();
    help(cache, ["--require", join(folder({ "preload.cjs": preload }), "preload.cjs")]);
    return statSync(join(cache, "code", readdirSync(join(cache, "code"))[0])).size;
  });
  expect(long / short).toBeGreaterThan(0.95);
});

test("the command line works where it can keep no code", () => {
  const cache = join(folder(), "file");
  writeFileSync(cache, "");
  expect(help(cache)).toContain("Usage: glovebox");
});

test.each(["openai", "anthropic"])(
  "the command line asks a model through %s's client, a file apart",
  async (provider) => {
    const { model, baseUrl, apiKey } = (await modelServer(["Hello."])).llm(provider);
    const dataDir = folder({
      "config.yaml": JSON.stringify({ llm: { provider, model, base_url: baseUrl, api_key: apiKey } }),
    });
    const ask = 'return { observations: await ctx.llm.complete({ messages: [{ role: "user", content: "Hi" }] }) };';
    const path = plugin("acme.ask", { ask }, { permissions: ["llm_call"] });
    const { json } = await cli([
      "call",
      "ask",
      "--plugin",
      path,
      "--grant",
      "acme.ask=llm_call",
      "--data-dir",
      dataDir,
      "--json",
    ]);
    expect(json).toMatchObject({ observations: { text: "Hello." } });
  },
);
