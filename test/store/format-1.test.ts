// What users stored with 0.1.0 opens whole. Only the public API is used, so these hold for every later format.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { open } from "../support/kernel.ts";
import { serve } from "../support/server.ts";
import {
  ADA,
  ARTIFACTS,
  BOB,
  CY,
  classes,
  DIGESTS,
  EVALUATIONS,
  NOTES,
  numbers,
  RESOURCE,
  RUNS,
  SECRET,
  submit,
  TABLE,
  unpack,
} from "./format-1/support.ts";

const SOUND = { ok: true, problems: [] };
const openCopy = (options = {}) => open({ dataDir: unpack(), ...options });
const refusal = (code) => ({ success: false, error: { code } });
const producer = (plugin, version) => ({ plugin, version, digest: DIGESTS[plugin][version] });
const text = (bytes) => Buffer.from(bytes).toString();

test("it verifies, at the first opening and the next", async () => {
  const first = await openCopy();
  expect(await first.verify()).toMatchObject(SOUND);
  await first.close();
  expect(await (await open({ dataDir: first.dataDir })).verify()).toMatchObject(SOUND);
});

test("each plugin has its versions, digests and decisions", async () => {
  const kernel = await openCopy();
  const expected = {
    "fixture.notes": { version: "1.1.0", previousVersion: "1.0.0", grants: expect.any(Array) },
    "fixture.client": {
      secrets: [
        { name: "token", isSet: true },
        { name: "removed", isSet: false },
      ],
      grants: [
        { permission: "network_access", targets: ["127.0.0.1"] },
        { permission: "user_data_access", userId: "ada" },
      ],
    },
    "fixture.copier": {},
    "fixture.disabled": { status: "disabled" },
    "fixture.judge": { version: "1.1.0", trusted: true },
    "fixture.referee": { version: "1.1.0", trusted: true },
  };
  for (const [id, fields] of Object.entries(expected)) {
    const plugin = { status: "enabled", version: "1.0.0", grants: [], trusted: false, unjailed: false, ...fields };
    const versions = Object.entries(DIGESTS[id]).map(([version, digest]) => ({ version, digest }));
    expect(await kernel.plugins.show(id)).toMatchObject({ ...plugin, digest: DIGESTS[id][plugin.version], versions });
  }
  const { grants } = await kernel.plugins.show("fixture.notes");
  expect(grants.map(({ permission }) => permission).sort()).toEqual(["database_access", "file_read", "vector_store"]);
  expect(await kernel.call("disabled.copy", {}, ADA)).toMatchObject(refusal("UNAVAILABLE"));
});

test.each(["kept", "deleted"])("each user has their rows, vectors and files, with the bundle cache %s", async (how) => {
  const dataDir = unpack();
  if (how === "deleted") rmSync(join(dataDir, "bundles"), { recursive: true });
  const kernel = await open({ dataDir });
  const { first, second, bobs } = NOTES;
  const stored = (notes, nearest) => ({
    version: "1.1.0",
    rows: notes.map(({ title, text }) => ({ title, text })),
    files: Object.fromEntries(notes.map(({ title, text }) => [title, text])),
    nearest: nearest.map(([id, score, by]) =>
      expect.objectContaining({ id, score: expect.closeTo(score, 5), metadata: { by } }),
    ),
  });
  const nearest = [
    ["second", 1, "1.1.0"],
    ["first", 0, "1.0.0"],
  ];
  expect((await kernel.call("notes.read", {}, ADA)).observations).toEqual(stored([first, second], nearest));
  expect((await kernel.call("notes.read", {}, BOB)).observations).toEqual(stored([bobs], [["bobs", 0.8, "1.1.0"]]));
  expect((await kernel.plugins.show("fixture.notes")).digest).toBe(DIGESTS["fixture.notes"]["1.1.0"]);
});

test("a revoked grant stays revoked, also after a rollback, which keeps the data", async () => {
  const kernel = await openCopy();
  const denied = { error: { code: "PERMISSION_DENIED", message: expect.stringContaining("file_write") } };
  expect(await kernel.call("notes.save", NOTES.first, CY)).toMatchObject(denied);
  await kernel.plugins.rollback("fixture.notes");
  expect(await kernel.call("notes.save", NOTES.second, CY)).toMatchObject(denied);
  expect(await kernel.call("notes.read", {}, ADA)).toMatchObject({
    observations: { version: "1.0.0", rows: [{ title: "first" }, { title: "second" }] },
  });
});

test("a secret is sent, a resource is read, and one user's grant serves that user alone", async () => {
  const kernel = await openCopy({ api: { ping: () => "pong" } });
  const { url, requests } = await serve((_request, response) => response.end("hello"));
  expect(await kernel.call("client.fetch", { url }, BOB)).toMatchObject({ observations: { text: "hello" } });
  expect(requests.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${SECRET}`]);
  expect(await kernel.call("client.words", {}, BOB)).toMatchObject({ observations: { text: RESOURCE } });
  expect(await kernel.call("client.ping", {}, ADA)).toMatchObject({ observations: { answer: "pong" } });
  expect(await kernel.call("client.ping", {}, BOB)).toMatchObject(refusal("PERMISSION_DENIED"));
});

test("artifacts keep their content, lineage and scope, and labels stay private", async () => {
  const kernel = await openCopy();
  const { table, copy, size } = ARTIFACTS;
  const copier = producer("fixture.copier", "1.0.0");
  expect((await kernel.artifacts.list(ADA)).slice(0, 3)).toMatchObject([
    { id: table, name: "table.csv", type: "dataset", kind: "table", metadata: { rows: 2 }, producer: null },
    { id: copy, parents: [table], producer: copier },
    { id: size, parents: expect.arrayContaining([table, copy]), producer: copier },
  ]);
  expect(text(await kernel.artifacts.read(copy, ADA))).toBe(TABLE);
  await expect(kernel.artifacts.read(copy, BOB)).rejects.toMatchObject({ code: "ARTIFACT_NOT_FOUND" });

  const { items } = await kernel.inspect.artifacts({ includePrivate: true });
  const labels = items.find(({ name }) => name === "labels.csv");
  expect(text(await kernel.inspect.read(labels.id, { includePrivate: true }))).toBe(classes(20));
  await expect(kernel.artifacts.read(labels.id)).rejects.toMatchObject({ code: "ARTIFACT_NOT_FOUND" });
});

test("every attempt is listed with its user and outcome", async () => {
  const { evaluations } = await openCopy();
  const scored = (userId, metrics) => ({ userId, status: "succeeded", metrics });
  const failed = (userId, code) => ({ userId, status: "failed", failure: { code } });
  expect(await evaluations.results("species")).toMatchObject([
    scored("ada", { accuracy: 0.6 }),
    failed("ada", "ID_MISMATCH"),
    scored("ada", { accuracy: 0.85 }),
    scored("bob", { accuracy: 0.75 }),
    scored("bob", { accuracy: 0.65 }),
  ]);
  expect(await evaluations.results("prices")).toMatchObject([
    scored("ada", { rmse: 3, mae: 1.5 }),
    scored("bob", { rmse: 1, mae: 0.5 }),
    scored("cy", { rmse: 5, mae: 2.5 }),
  ]);
  expect(await evaluations.results("quiz")).toMatchObject([
    scored("ada", { score: 30 }),
    failed("bob", "WRONG_LENGTH"),
    scored("bob", { score: 10 }),
  ]);
  expect(await evaluations.results("withdrawn")).toMatchObject([scored("ada", { score: 2 })]);
});

test("spent attempts still count against the budget, failed ones too", async () => {
  const kernel = await openCopy();
  expect(await submit(kernel, "species", ADA, classes(20))).toMatchObject(refusal("BUDGET_EXCEEDED"));
  expect(await submit(kernel, "quiz", BOB, "a b c d")).toMatchObject(refusal("BUDGET_EXCEEDED"));
  expect(await submit(kernel, "species", BOB, classes(20))).toMatchObject({ success: true });
  expect(await submit(kernel, "species", BOB, classes(20))).toMatchObject(refusal("BUDGET_EXCEEDED"));
});

test("an evaluation keeps its marking: every row, its rounding, and the code that it was made with", async () => {
  const kernel = await openCopy();
  // Only all 20 rows give 17/20.
  expect(await submit(kernel, "species", CY, classes(17))).toMatchObject({
    metrics: { accuracy: 0.85, balanced_accuracy: 0.85, macro_f1: 0.8496 },
  });
  expect(await submit(kernel, "prices", CY, numbers(6))).toMatchObject({ metrics: { rmse: 3, mae: 1.5, r2: 0.9973 } });
  expect(await submit(kernel, "daily", CY, classes(17))).toMatchObject({ metrics: { macro_f1: 0.8 } });
  expect(await submit(kernel, "quiz", CY, "a b c x")).toMatchObject({
    metrics: { score: 30 },
    artifacts: [{ producer: producer("fixture.judge", "1.0.0") }],
  });
  expect(await kernel.verify()).toMatchObject(SOUND);
});

test("creating an evaluation again finds the old one, and other arguments are a CONFLICT", async () => {
  const kernel = await openCopy();
  for (const options of Object.values(EVALUATIONS)) {
    const { id, evaluator, maxCalls = 10, per = "ever" } = options;
    const found = await kernel.evaluations.create(options);
    expect(found).toMatchObject({ id, evaluator, maxCalls, per, plugin: producer(found.plugin.plugin, "1.0.0") });
    await expect(kernel.evaluations.create({ ...options, maxCalls: 99 })).rejects.toMatchObject({ code: "CONFLICT" });
  }
  expect(await submit(kernel, "species", ADA, classes(17))).toMatchObject(refusal("BUDGET_EXCEEDED"));
  expect(await submit(kernel, "species", CY, classes(17))).toMatchObject({ metrics: { accuracy: 0.85 } });
});

test("withdrawn trust stays withdrawn, until the operator gives it back", async () => {
  const kernel = await openCopy();
  expect(await submit(kernel, "withdrawn", CY, "a b c x")).toMatchObject(refusal("NOT_TRUSTED"));
  await kernel.plugins.trust("fixture.referee", { version: "1.0.0" });
  expect(await submit(kernel, "withdrawn", CY, "a b c x")).toMatchObject({ metrics: { score: 3 } });
});

test("the finished run's report has its figures", async () => {
  const { runs } = await openCopy();
  expect(await runs.list()).toMatchObject([
    { runId: RUNS.grantedAgain, status: "paused" },
    { runId: RUNS.revoked, status: "paused" },
    { runId: RUNS.paused, status: "paused" },
    { runId: RUNS.finished, status: "succeeded" },
  ]);
  const metrics = { accuracy: 0.65, balanced_accuracy: 0.65, macro_f1: 0.6491 };
  const attempts = [{ status: "succeeded", metrics, scored: producer("fixture.copier", "1.0.0") }];
  expect(await runs.show(RUNS.finished)).toMatchObject({
    name: "finished",
    metrics,
    budget: [{ name: "actions", limit: 5, used: 2 }],
    evaluations: [{ id: "species", step: "score", metrics, attempts }],
    acceptance: [{ metric: "accuracy", min: 0.6, value: 0.65, passed: true }],
    steps: [
      { id: "guess", success: true, trusted: false },
      { id: "score", success: true, trusted: true, metrics },
    ],
  });
});

test("the paused run makes its remaining attempts on every row, and reaches its verdict", async () => {
  const kernel = await openCopy();
  const before = await kernel.runs.show(RUNS.paused);
  expect(before).toMatchObject({ steps: [{ id: "guess" }, { id: "score" }] });
  const after = await kernel.runs.resume(RUNS.paused);
  expect(after).toMatchObject({
    status: "succeeded",
    metrics: { "species.accuracy": 0.95, "prices.rmse": 1.5 },
    budget: [{ name: "evaluations", limit: 3, used: 3 }],
    evaluations: [
      { id: "species", step: "rescore", attempts: [{ metrics: { accuracy: 0.65 } }, { metrics: { accuracy: 0.95 } }] },
      { id: "prices", step: "price", attempts: [{ metrics: { rmse: 1.5 } }] },
    ],
    acceptance: [
      { value: 0.95, passed: true },
      { value: 1.5, passed: true },
    ],
  });
  expect(after.steps.slice(0, 2)).toEqual(before.steps);
  expect(await kernel.verify()).toMatchObject(SOUND);
});

test.each([
  ["without a grant that was revoked after it began", RUNS.revoked, "PERMISSION_DENIED"],
  ["with a grant that it was given after a revocation", RUNS.grantedAgain, 1],
])("a paused run resumes %s", async (_how, runId, vectors) => {
  const { runs } = await openCopy();
  expect(await runs.show(runId)).toMatchObject({ steps: [{ id: "write" }] });
  expect(await runs.resume(runId)).toMatchObject({
    status: "succeeded",
    steps: [{ id: "write" }, { id: "count", observations: { rows: 1, vectors } }],
  });
});
