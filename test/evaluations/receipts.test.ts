import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { verifyReceipt } from "../../host/kernel/index.ts";
import { folder, ROOT } from "../support/files.ts";
import { cli, EVALUATOR, open, plugin } from "../support/kernel.ts";
import { create, csv, errors, IDS, submit } from "./support.ts";

const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const LABELS = csv(IDS, () => 0);
const read = async (kernel, receipt) => verifyReceipt(receipt, (await kernel.receipts.key()).publicKey);

test("a closed leaderboard's receipt names each counted file, its attempt and its scores", async () => {
  const kernel = await open();
  const { plugin: code } = await create(kernel, { best: { metric: "rmse", goal: "min" } });
  for (const [feedback, heldBack] of [
    [5, 5],
    [1, 9],
    [7, 7],
  ])
    await submit(kernel, "ann", errors(feedback, heldBack));
  await submit(kernel, "bob", errors(2, 3));
  await expect(kernel.receipts.leaderboard("prices")).rejects.toMatchObject({ code: "CONFLICT" });
  await kernel.evaluations.close("prices");

  const { subject, predicate } = await read(kernel, await kernel.receipts.leaderboard("prices"));
  const [bobs, anns] = [sha256(errors(2, 3)), sha256(errors(1, 9))];
  expect(subject).toEqual([bobs, anns].map((hash) => ({ name: "p.csv", digest: { sha256: hash } })));
  expect(predicate).toMatchObject({ kind: "leaderboard", chain_head: await kernel.inspect.head() });
  expect(predicate.evaluations).toMatchObject([
    {
      evaluator: { capability: "eval.regression", digest: code.digest },
      settings: { holdout: 0.5, max_calls: 10, significant_digits: 4, best: { metric: "rmse" } },
      results: [
        { user_id: "bob", rank: 1, attempt: 1, attempts: 1, submitted: { predictions: bobs }, final: { rmse: 3 } },
        { user_id: "ann", rank: 2, attempt: 2, attempts: 3, metrics: { rmse: 1 }, final: { rmse: 9 } },
      ],
    },
  ]);
});

test("a receipt holds no hash of a target, until its salt is published", async () => {
  const receiptOf = async (kernel, id = "prices") => {
    await create(kernel, { id });
    // The labels themselves, whose hash would otherwise be a subject.
    const artifacts = { predictions: (await kernel.artifacts.put({ name: "p.csv", content: LABELS })).id };
    await kernel.call("eval.regression", { evaluation_id: id }, { artifacts });
    await kernel.evaluations.close(id);
    const receipt = await kernel.receipts.leaderboard(id);
    const statement = await read(kernel, receipt);
    return { receipt, statement, committed: statement.predicate.evaluations[0].targets.labels };
  };
  const [kernel, other] = [await open(), await open()];
  const { receipt, statement, committed } = await receiptOf(kernel);
  const { prices: salt } = await kernel.receipts.salts(receipt);
  expect(sha256(salt + sha256(LABELS))).toBe(committed);
  for (const secret of [sha256(LABELS), salt]) expect(JSON.stringify(statement)).not.toContain(secret);

  // So nobody can test a guess by making an evaluation of it, here or elsewhere.
  const others = [await receiptOf(kernel, "guess"), await receiptOf(other)];
  expect(others.map((each) => each.committed)).not.toContain(committed);
  await expect(other.receipts.salts(receipt)).rejects.toThrow("another key signed it");
});

test("a file with a perfect score is listed under the salt, so it confirms no guess either", async () => {
  const kernel = await open();
  await create(kernel);
  const files = { ann: `${LABELS}\n`, bob: errors(1, 0), eve: errors(0, 1), joe: errors(1, 1) };
  for (const [userId, content] of Object.entries(files)) await submit(kernel, userId, content);
  await kernel.evaluations.close("prices");
  const receipt = await kernel.receipts.leaderboard("prices");
  const said = JSON.stringify(await read(kernel, receipt));
  expect(Object.keys(files).filter((userId) => said.includes(sha256(files[userId])))).toEqual(["joe"]);

  const cwd = folder({ ...files, receipt: JSON.stringify(receipt), key: (await kernel.receipts.key()).publicKey });
  const verify = (...more) => cli(["receipts", "verify", "receipt", "--key", "key", ...more], { cwd });
  expect(await verify("--submitted", "ann")).toMatchObject({ status: 1, stderr: expect.stringContaining("--salt") });
  const { prices: salt } = await kernel.receipts.salts(receipt);
  expect((await verify("--submitted", "ann", "--submitted", "joe", "--salt", salt)).status).toBe(0);
});

test("the inputs of your own evaluator stay out of a receipt", async () => {
  const capability = {
    body: "return { metrics: { score: 1 } };",
    metrics: ["score"],
    artifact_inputs: { predictions: {} },
    input_schema: [
      { name: "evaluation_id", type: "string" },
      { name: "seed", type: "string" },
    ],
  };
  const kernel = await open({
    plugins: [{ path: plugin("acme.marker", { "marker.score": capability }, EVALUATOR), trust: true }],
  });
  await create(kernel, { evaluator: "marker.score", inputs: { seed: "walrus" } });
  expect((await submit(kernel, "ann", "1", { evaluator: "marker.score" })).metrics).toEqual({ score: 1 });
  await kernel.evaluations.close("prices");
  const receipt = await kernel.receipts.leaderboard("prices");
  const statement = await read(kernel, receipt);
  expect(JSON.stringify(statement)).not.toContain("walrus");
  const { prices: salt } = await kernel.receipts.salts(receipt);
  const settings = '{"artifacts":{},"config":{},"inputs":{"seed":"walrus"}}';
  expect(statement.predicate.evaluations[0].private_settings).toBe(sha256(salt + sha256(settings)));
});

test("anyone checks a run's receipt with no data folder, and an edited one is refused", async () => {
  const cwd = folder({ "other.csv": "id,species\n" });
  const [dataDir, unused] = [join(folder(), "data"), join(folder(), "data")];
  const operator = (...args) => cli([...args, "--data-dir", dataDir], { cwd });
  const verify = (file, ...more) =>
    cli(["receipts", "verify", file, "--key", "key.pem", ...more, "--data-dir", unused], { cwd });
  const penguins = join(ROOT, "examples", "penguins");
  const { json: report } = await operator(
    "run",
    join(penguins, "contract.yaml"),
    "--receipt",
    "receipt.json",
    "--json",
  );
  writeFileSync(join(cwd, "key.pem"), (await operator("receipts", "key")).stdout);

  const { json } = await verify("receipt.json", "--json");
  expect(json).toMatchObject({ ok: true, subject: [{ name: "predictions.csv" }] });
  expect(json.predicate).toMatchObject({
    run: { id: report.run_id, status: "succeeded", acceptance: [{ metric: "accuracy", min: 0.9, passed: true }] },
    evaluations: [{ results: [{ step: "score", attempt: 1, metrics: report.metrics, made_by: { version: "1.0.0" } }] }],
    chain_head: (await operator("verify", "--json")).json.head,
  });

  const [{ salt }] = (await operator("receipts", "salt", "receipt.json", "--json")).json;
  const labels = join(penguins, "data", "labels.csv");
  expect((await verify("receipt.json", "--target", labels, "--salt", salt)).stdout).toContain("is a target");
  expect((await verify("receipt.json", "--target", "other.csv", "--salt", salt)).status).toBe(1);
  expect((await verify("receipt.json", "--submitted", "other.csv")).status).toBe(1);

  const envelope = JSON.parse(readFileSync(join(cwd, "receipt.json"), "utf8"));
  envelope.payload = btoa(atob(envelope.payload).replace('"attempts":1', '"attempts":2'));
  writeFileSync(join(cwd, "edited.json"), JSON.stringify(envelope));
  expect(await verify("edited.json")).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringContaining("was changed"),
  });
  expect(existsSync(unused)).toBe(false);
});
