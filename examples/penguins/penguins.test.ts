import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Kernel } from "glovebox";
import { sandboxed } from "glovebox/testing";
import { afterAll, expect, onTestFinished, test } from "vitest";

const CONTRACT = join(import.meta.dirname, "contract.yaml");
const knn = await sandboxed(new URL("knn", import.meta.url));
const { kernel } = knn;
afterAll(() => knn.close());

test("artifacts: predictions have their content, hash, producer and parents", async () => {
  const artifacts = { train: "size,kind\n1,small\n9,large\n", features: "id,size\na,2\nb,8\n" };
  const [made] = (await knn.call("knn.predict", { target: "kind", k: 1 }, { artifacts })).artifacts;
  const text = await made.text();
  expect(text.trim().split(/\r?\n/)).toEqual(["id,kind", "a,small", "b,large"]);
  expect(made).toMatchObject({
    ...{ kind: "predictions", mediaType: "text/csv", producer: { plugin: "example.knn" } },
    sha256: createHash("sha256").update(text).digest("hex"),
  });
  const parents = await Promise.all(made.parents.map((id) => kernel.artifacts.get(id)));
  expect(parents.map(({ name }) => name).sort()).toEqual(["features", "train"]);
});

test("end to end: the contract reaches its pass mark", async () => {
  expect(await knn.run(CONTRACT)).toMatchObject({ status: "succeeded", acceptance: [{ min: 0.9, passed: true }] });
});

test("recovery: a paused run goes on, and a cancelled one does not", async () => {
  const pause = new AbortController();
  const paused = await knn.run(CONTRACT, { pauseSignal: pause.signal, onStart: () => pause.abort() });
  expect(paused.status).toBe("paused");
  expect((await kernel.runs.resume(paused.runId)).status).toBe("succeeded");

  const cancel = new AbortController();
  const cancelled = await knn.run(CONTRACT, { signal: cancel.signal, onStart: () => cancel.abort() });
  expect(cancelled.status).toBe("cancelled");
  await expect(kernel.runs.resume(cancelled.runId)).rejects.toMatchObject({ code: "CONFLICT" });
});

test("recovery: a run whose process was killed goes on from its last step", async () => {
  const dataDir = mkdtempSync(join(tmpdir(), "penguins-"));
  const program = `import { Kernel } from "glovebox";
    const kernel = await Kernel.open({ dataDir: process.argv[1] });
    await kernel.run("contract.yaml", { onStep: () => process.kill(process.pid, "SIGKILL") });`;
  const options = { cwd: import.meta.dirname, stdio: "inherit" };
  await once(spawn(process.execPath, ["--input-type=module", "--eval", program, dataDir], options), "exit");

  const again = await Kernel.open({ dataDir });
  onTestFinished(() => again.close().then(() => rmSync(dataDir, { recursive: true })));
  const [{ runId }] = await again.runs.list();
  const before = await again.runs.show(runId);
  expect(before).toMatchObject({ status: "interrupted", steps: [{ id: "predict" }] });
  const after = await again.runs.resume(runId);
  expect([after.status, after.steps[0].artifacts]).toEqual(["succeeded", before.steps[0].artifacts]);
});

test("authority: a plugin is given neither the labels nor another run's predictions", async () => {
  const { runId } = await knn.run(CONTRACT);
  const { items } = await kernel.inspect.artifacts({ runId, includePrivate: true });
  for (const name of ["labels.csv", "predictions.csv"]) {
    const { id } = items.find((artifact) => artifact.name === name);
    const { error } = await kernel.call(
      "knn.predict",
      { target: "species" },
      { artifacts: { train: id, features: id } },
    );
    expect(error?.code).toBe("ARTIFACT_NOT_FOUND");
  }
  const { steps } = await kernel.run(join(import.meta.dirname, "snoop.yaml"));
  expect(steps[0].observations.tries.map(({ refused }) => refused)).toEqual(Array(7).fill(true));
});
