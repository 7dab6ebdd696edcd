import { chmodSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { cli, open, plugin } from "../support/kernel.ts";

const fileIn = (dataDir, ending) =>
  join(
    dataDir,
    readdirSync(dataDir, { recursive: true }).find((name) => name.endsWith(ending)),
  );

test("a flipped byte in the store gives ARTIFACT_CORRUPT, and verify finds it", async () => {
  const read = {
    artifact_inputs: { file: {} },
    body: "return { observations: { text: await ctx.resolvedArtifacts.file.text() } };",
  };
  const kernel = await open({ plugins: [plugin("reader", { read })] });
  const { id, sha256 } = await kernel.artifacts.put({ name: "a.txt", content: "some words" });
  const call = () => kernel.call("read", {}, { artifacts: { file: id } });
  expect((await call()).observations.text).toBe("some words");
  expect(await kernel.verify()).toEqual({ ok: true, problems: [] });

  const file = fileIn(kernel.dataDir, sha256.slice(-32));
  const bytes = readFileSync(file);
  bytes[3] ^= 1;
  chmodSync(file, 0o600);
  writeFileSync(file, bytes);
  expect((await call()).error.code).toBe("ARTIFACT_CORRUPT");
  await expect(kernel.artifacts.read(id)).rejects.toMatchObject({ code: "ARTIFACT_CORRUPT" });
  const verified = await cli(["verify", "--json", "--data-dir", kernel.dataDir]);
  expect(verified.status).toBe(1);
  expect(verified.json).toMatchObject({ ok: false, problems: [expect.stringContaining(sha256)] });
});

test("verify finds an edited event", async () => {
  const kernel = await open();
  for (const name of ["a.txt", "b.txt"]) await kernel.artifacts.put({ name, content: name });
  expect((await kernel.verify()).ok).toBe(true);
  const database = new DatabaseSync(fileIn(kernel.dataDir, ".db"));
  for (const { name } of database.prepare("SELECT name FROM sqlite_master WHERE type = 'trigger'").all()) {
    database.exec(`DROP TRIGGER ${name}`);
  }
  database.exec("UPDATE events SET time = time - 1000 WHERE seq = 1");
  database.close();
  expect(await kernel.verify()).toMatchObject({ ok: false, problems: [expect.stringMatching(/event/i)] });
});
