import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { expect, test } from "vitest";
import { folder } from "../support/files.ts";
import { cli, open, plugin } from "../support/kernel.ts";
import { csv, errors, IDS } from "./support.ts";

test("an organiser runs a challenge from the command line", async () => {
  const files = {
    "labels.csv": csv(IDS, () => 0),
    "bad.csv": "id,y\n1,0\n2,\n",
    "a.csv": errors(1, 9),
    "b.csv": errors(2, 3),
  };
  const cwd = folder(files);
  const dataDir = join(folder(), "data");
  const evaluations = (line, ...more) =>
    cli(["evaluations", ...line.split(" "), ...more, "--data-dir", dataDir], { cwd });
  const create = "create prices --evaluator eval.regression --best rmse=min --max-calls 2 --target";

  expect(await evaluations(`${create} labels=bad.csv`)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("line 3"),
  });
  expect((await evaluations(`${create} labels=labels.csv --holdout`, "")).status).toBe(2);
  expect((await evaluations(`${create} labels=labels.csv`)).stdout).toContain(
    "at most 141 bits about the feedback rows",
  );
  expect((await evaluations("show prices")).stdout).toContain("10 of 20 rows");
  expect((await evaluations("list --json")).json).toMatchObject([{ id: "prices", holdout: 0.5, max_calls: 2 }]);

  const formula = '=HYPERLINK("x"),\x1b[2J';
  expect((await evaluations("submit prices a.csv --user", formula)).stdout).toContain(
    "(feedback, from 10 rows; 10 held back)",
  );
  await evaluations("submit prices b.csv --user bob");
  const failed = await evaluations("submit prices bad.csv --user bob");
  expect(failed).toMatchObject({ status: 1, stderr: expect.stringContaining("evaluations results prices --private") });
  expect(failed.stdout + failed.stderr + (await evaluations("results prices")).stdout).not.toContain("line 3");
  expect((await evaluations("results prices --private")).stdout).toMatch(/attempt of bob .*\n.*line 3/);
  expect((await evaluations("results prizes --private --json")).json.error.code).toBe("NOT_FOUND");
  const results = parse((await evaluations("results prices --csv")).stdout, { columns: true });
  expect(results).toMatchObject([
    { rmse: "1", kind: "feedback", rows: "10" },
    { user_id: "bob" },
    { status: "failed" },
  ]);
  expect(results[0].user_id).toMatch(/^'=HYPERLINK\("x"\),[ -~]+$/);

  expect((await evaluations("close prices")).stdout).toMatch(/^1\tbob\t2\trmse 3.*\(final, from 10 rows\)\trmse 2/);
  const board = parse((await evaluations("leaderboard prices --csv")).stdout, { columns: true });
  expect(board).toMatchObject([{ rank: "1", user_id: "bob", rmse: "2", final_rmse: "3" }, { final_rmse: "9" }]);

  // As with a contract's targets, the file stays closed inside a granted folder.
  const body = `return { observations: { names: (await ctx.files.list("${cwd}")).map(({ name }) => name) } };`;
  const grants = [{ permission: "file_read", targets: [cwd] }];
  const lister = { path: plugin("lister", { list: body }, { permissions: ["file_read"] }), grants };
  const { observations } = await (await open({ dataDir, plugins: [lister] })).call("list");
  expect(observations.names).toEqual(["a.csv", "b.csv", "bad.csv"]);
});
