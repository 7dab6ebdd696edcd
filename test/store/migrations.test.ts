import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { closedBy } from "../../host/kernel/scratch.ts";
import { folder } from "../support/files.ts";
import { open } from "../support/kernel.ts";
import { EVALUATIONS, unpack } from "./format-1/support.ts";
import { childCommand, start } from "./support.ts";

function query(dataDir, sql) {
  const db = new DatabaseSync(join(dataDir, "store.db"));
  const rows = db.prepare(sql).all();
  db.close();
  return rows;
}
const SOUND = { ok: true, problems: [] };

test("a migrated folder has the very tables of a new one", async () => {
  const [old, fresh] = [unpack(), join(folder(), "data")];
  for (const dataDir of [old, fresh]) await (await open({ dataDir, engine: false })).close();
  const schemaOf = (dataDir) =>
    query(dataDir, "SELECT name, sql FROM sqlite_schema ORDER BY name").map(({ name, sql }) => [
      name,
      sql?.replace(/\s+/g, " "),
    ]);
  expect(schemaOf(old)).toEqual(schemaOf(fresh));
});

test("of four processes that open an old folder at once, one migrates it", async () => {
  const dataDir = unpack();
  const children = ["w", "x", "y", "z"].map((name) => start(childCommand("write", dataDir, name)));
  await Promise.all(children.map(({ spoke }) => spoke));
  for (const { child } of children) child.stdin.end();
  for (const { ended } of children) expect((await ended).status).toBe(0);
  const kernel = await open({ dataDir, engine: false });
  const { items } = await kernel.inspect.events({ type: "evaluation.migrated" });
  expect(items).toHaveLength(query(dataDir, "SELECT id FROM evaluations").length);
  expect(await kernel.verify()).toEqual(SOUND);
});

test("a process that is killed at the end of a migration leaves the old format whole", async () => {
  const dataDir = unpack();
  const stateOf = () =>
    ["PRAGMA user_version", "SELECT * FROM evaluations", "SELECT * FROM artifact_pins"].map((sql) =>
      query(dataDir, sql),
    );
  const before = stateOf();
  expect(await start(childCommand("dieMigrating", dataDir)).ended).toEqual({ status: null, lines: ["migrated"] });
  expect(stateOf()).toEqual(before);
  expect(await (await open({ dataDir, engine: false })).verify()).toEqual(SOUND);
});

test("a migration does not vouch for a row that someone had changed", async () => {
  const dataDir = unpack();
  query(
    dataDir,
    `UPDATE evaluations SET record = json_set(record, '$.maxCalls', 99) WHERE run_id = '' AND id LIKE '%prices%'`,
  );
  const { problems } = await (await open({ dataDir, engine: false })).verify();
  expect(problems).toEqual([expect.stringContaining("prices")]);
});

test("an old evaluation holds no rows back, keeps its labels through a prune, and can be ranked and closed", async () => {
  const kernel = await open({ dataDir: unpack() });
  for (const more of [{}, { holdout: 0 }]) {
    expect(await kernel.evaluations.create({ ...EVALUATIONS.prices, ...more })).toMatchObject({ holdout: 0 });
  }
  await expect(kernel.evaluations.create({ ...EVALUATIONS.prices, holdout: 0.5 })).rejects.toMatchObject({
    code: "CONFLICT",
  });
  await kernel.prune({ olderThan: 0 });
  const { items } = await kernel.inspect.artifacts({ includePrivate: true });
  expect(items.filter(({ name, runId }) => name === "labels.csv" && !runId)).toHaveLength(3);
  const board = await kernel.evaluations.close("prices");
  expect(board.map(({ userId, final }) => [userId, final.rmse])).toEqual([
    ["bob", 1],
    ["ada", 3],
    ["cy", 5],
  ]);
});

test("a tool on a temporary folder reads which files the user's own closes, and does not migrate it", async () => {
  const dataDir = unpack();
  const paths = query(dataDir, "SELECT path FROM closed_files").map(({ path }) => path);
  expect(paths).not.toEqual([]);
  expect(await closedBy(dataDir)).toEqual(expect.arrayContaining(paths));
  expect(query(dataDir, "PRAGMA user_version")).toEqual([{ user_version: 1 }]);
});
