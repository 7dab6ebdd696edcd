import { execFileSync } from "node:child_process";
import { linkSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folder, writeFiles } from "../support/files.ts";
import { open } from "../support/kernel.ts";
import { toolbox } from "./support.ts";

const box = toolbox();

async function setUp(contents, options = {}) {
  const top = folder(contents);
  const files = join(top, "shared");
  const kernel = await open({ plugins: [box], dataDir: join(files, "data"), ...options });
  const read = async (file, more = { files }) => {
    const { observations, error } = await kernel.callTool("box__read", { file }, more);
    return error ? `${error.code} ${error.message.replace(/".*"/, "PATH")}` : observations.text;
  };
  return { top, files, kernel, read };
}

test("an artifact argument may be a path inside the folder, only where the operator names one", async () => {
  const { files, kernel, read } = await setUp({ "shared/sub/été 1.txt": "inside" });
  symlinkSync("sub/été 1.txt", join(files, "link.txt"));
  for (const path of ["sub/été 1.txt", "./sub/../sub/été 1.txt", join(files, "sub/été 1.txt"), "link.txt"]) {
    expect(await read(path)).toBe("inside");
  }
  const [stored] = await kernel.artifacts.list();
  expect(stored).toMatchObject({ name: "été 1.txt", mediaType: "text/plain" });
  expect(await read(stored.id)).toBe("inside");
  expect(await read(join(files, "link.txt"), {})).toMatch(/^ARTIFACT_NOT_FOUND/);
  const [tool] = kernel.tools("anthropic", { files, capabilities: ["box.read"] });
  expect(tool.input_schema.properties.file.description).toContain(`the path of a file in ${files}`);
});

test("no path leaves the folder or enters the data folder, and each refusal reads like a missing file", async () => {
  const { top, files, read } = await setUp({ "shared/sub/a.txt": "", "out.txt": "canary", "shared-2/a.txt": "canary" });
  writeFiles(files, { "data/note.txt": "canary" });
  symlinkSync(join(top, "out.txt"), join(files, "file-link"));
  symlinkSync(top, join(files, "folder-link"));
  symlinkSync("data", join(files, "data-link"));
  execFileSync("mkfifo", [join(files, "pipe")]);
  expect(await read("out.txt", { files: top })).toBe("canary");

  const missing = await read("missing.txt");
  expect(missing).toMatch(/^ARTIFACT_NOT_FOUND/);
  for (const path of [
    ...["../out.txt", join(top, "out.txt"), "../shared-2/a.txt", "file-link", "folder-link/out.txt", "../missing"],
    ...["data/note.txt", "data-link/note.txt", "sub", ".", "", "pipe", "sub/a.txt\0"],
  ]) {
    expect([path, await read(path)]).toEqual([path, missing]);
  }
});

test("hidden files and folders are not offered, by name or through a link, unless the operator names the folder", async () => {
  const hidden = [".env", ".git/config", "sub/.ssh/id", "sub/.npmrc"];
  const { files, read } = await setUp({
    ...Object.fromEntries(hidden.map((name) => [`shared/${name}`, "canary"])),
    "shared/sub/v1.0/a.b.txt": "plain",
  });
  symlinkSync(".env", join(files, "link.txt"));
  symlinkSync("sub", join(files, ".alias"));
  const missing = await read("missing.txt");
  for (const path of [...hidden, join(files, ".env"), "link.txt", ".alias/v1.0/a.b.txt"]) {
    expect([path, await read(path)]).toEqual([path, missing]);
  }
  expect(await read("./sub/v1.0/a.b.txt")).toBe("plain");
  expect(await read("config", { files: join(files, ".git") })).toBe("canary");
});

test("an evaluation's target stays closed inside the folder, under any name", async () => {
  const labels = "id,label\n1,canary\n";
  const { files, kernel, read } = await setUp({
    "shared/labels.csv": labels,
    "shared/guess.csv": "id,label\n1,a\n",
    "shared/contract.yaml": `name: closed
artifacts: { guess: { path: guess.csv } }
evaluations: { test: { evaluator: eval.classification, targets: { labels: labels.csv } } }
steps: [{ id: score, capability: eval.classification, inputs: { evaluation_id: test }, artifacts: { predictions: guess } }]`,
  });
  symlinkSync("labels.csv", join(files, "soft.csv"));
  linkSync(join(files, "labels.csv"), join(files, "hard.csv"));
  expect(await read("labels.csv")).toBe(labels);
  expect((await kernel.run(join(files, "contract.yaml"))).status).toBe("succeeded");
  for (const path of ["labels.csv", "soft.csv", "hard.csv"]) expect(await read(path)).toBe(await read("missing.csv"));
  expect(await read("guess.csv")).toContain("1,a");
});

test("a file past the artifact limit is refused by name of the limit", async () => {
  const { read } = await setUp({ "shared/large.txt": "a".repeat(2000) }, { limits: { artifactBytes: 1000 } });
  expect(await read("large.txt")).toMatch(/^LIMIT_EXCEEDED.*artifactBytes/);
});
