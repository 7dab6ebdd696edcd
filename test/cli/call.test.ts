import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folder } from "../support/files.ts";
import { cli, open, plugin } from "../support/kernel.ts";

const shouter = () =>
  plugin("shouter", {
    shout: {
      ...{ input_schema: { myKey: "string" }, artifact_inputs: { text: { kind: "words" } } },
      body: `const loud = (await ctx.resolvedArtifacts.text.text()).toUpperCase();
        return { observations: { myKey: inputs.myKey, user: ctx.userId }, artifacts: [{ name: "loud.txt", content: loud }] };`,
    },
    fail: 'console.log("\\x1b[2Jlog"); throw new Error("\\x1b]0;title\\x07\\x9b31m");',
  });

test("call stores a file, answers in snake_case JSON, and leaves users' keys alone", async () => {
  const dir = folder({ "in.txt": "quiet", "in.json": '\ufeff{"myKey":"v"}\r\n' });
  const run = (...args) => cli(args, { cwd: dir, env: { GLOVEBOX_DATA_DIR: join(dir, "data") } });
  const called = await run(
    "--json",
    "call",
    "shout",
    "--plugin",
    shouter(),
    "--input",
    "@in.json",
    "--artifact",
    "text=in.txt",
    "--user",
    "ann",
  );
  expect(called.status).toBe(0);
  expect(called.json).toMatchObject({ success: true, resource_usage: {}, observations: { myKey: "v", user: "ann" } });
  const [{ id, media_type }] = called.json.artifacts;
  expect(media_type).toBe("text/plain");

  expect((await run("artifacts", "list", "--json")).json.map(({ name }) => name)).toEqual(["in.txt", "loud.txt"]);
  expect((await run("artifacts", "show", id, "--json")).json).toMatchObject({ id, size: 5 });
  expect((await run("artifacts", "get", id)).stdout).toBe("QUIET");
  await run("artifacts", "get", id, "-o", "out.txt");
  expect(readFileSync(join(dir, "out.txt"), "utf8")).toBe("QUIET");
  expect((await run("verify", "--json")).json).toEqual({
    ok: true,
    problems: [],
    head: { seq: expect.any(Number), hash: expect.stringMatching(/^[0-9a-f]{64}$/) },
  });
});

test("private artifacts show only with --private", async () => {
  const kernel = await open();
  const { id } = await kernel.artifacts.put({ name: "labels.csv", content: "secret", visibility: "evaluator_private" });
  const run = (...args) => cli(["artifacts", ...args, "--data-dir", kernel.dataDir]);
  expect((await run("list", "--json")).json).toEqual([]);
  expect((await run("get", id, "--json")).json.error.code).toBe("ARTIFACT_NOT_FOUND");
  expect((await run("list", "--json", "--private")).json).toMatchObject([{ id }]);
  expect((await run("get", id, "--private")).stdout).toBe("secret");
});

test("the exit status is 1 for a failed call, and 2 for a wrong command or manifest", async () => {
  const common = ["--json", "--data-dir", join(folder(), "data")];
  const cases = [
    [["call", "fail", "--plugin", shouter()], 1, "PLUGIN_THREW"],
    [["call", "nothing"], 1, "NOT_FOUND"],
    [["call"], 2, "INVALID_INPUT"],
    [["cal"], 2, "INVALID_INPUT"],
    [["call", "x", "--input", "{"], 2, "INVALID_INPUT"],
    [["call", "x", "--plugin", folder({ "plugin.yaml": "id: 1" })], 2, "INVALID_MANIFEST"],
  ];
  for (const [args, status, code] of cases) {
    expect(await cli([...args, ...common]), args.join(" ")).toMatchObject({ status, json: { error: { code } } });
  }
});

test("terminal escapes in a plugin's text are shown, not obeyed", async () => {
  for (const flags of [[], ["--json"]]) {
    const { stdout, stderr } = await cli([
      "call",
      "fail",
      "--plugin",
      shouter(),
      "--data-dir",
      join(folder(), "data"),
      ...flags,
    ]);
    expect(stdout + stderr).toMatch(/\[2Jlog[\s\S]*title/);
    expect((stdout + stderr).replace(/[\n\t]/g, "")).not.toMatch(/\p{Cc}/u);
  }
});

test("pack overwrites no file but a ZIP", async () => {
  const dir = shouter();
  const manifest = join(dir, "plugin.yaml");
  const before = readFileSync(manifest, "utf8");
  const packed = await cli(["pack", dir, "-o", manifest, "--json", "--data-dir", join(folder(), "data")]);
  expect(packed).toMatchObject({ status: 2, json: { error: { message: expect.stringContaining(".zip") } } });
  expect(readFileSync(manifest, "utf8")).toBe(before);
});
