// What the store holds is not parsed again, so a runtime that this Glovebox lacks must not be taken for another.
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test, vi } from "vitest";
import { serializeBundle } from "../../host/packages/bundle.ts";
import { runtimeOf } from "../../host/runtimes/index.ts";
import { open } from "../support/kernel.ts";
import { failure, processesOf, subjectFolder } from "./support.ts";

vi.mock("../../host/packages/bundle.ts", { spy: true });

const UNKNOWN = /needs the runtime "cobol", and this Glovebox has only isolate, worker/;

test("a name that every object has is no runtime", () => {
  for (const runtime of ["constructor", "__proto__", ""]) {
    expect(() => runtimeOf({ id: "p", runtime })).toThrow(/p needs the runtime/);
  }
});

test("an evaluator's stored bundle with an unknown runtime starts no process, and costs no attempt", async () => {
  const kernel = await open();
  const create = (id) =>
    kernel.evaluations.create({
      id,
      evaluator: "eval.classification",
      targets: { labels: { name: "labels.csv", content: "id,y\n1,a\n2,b\n" } },
    });
  const real = await vi.importActual("../../host/packages/bundle.ts");
  await create("known");
  vi.mocked(serializeBundle).mockImplementationOnce((bundle) =>
    real.serializeBundle({ ...bundle, manifest: { ...bundle.manifest, runtime: "cobol" } }),
  );
  await create("unknown");
  const { id } = await kernel.artifacts.put({ name: "p.csv", type: "predictor_output", content: "id,y\n1,a\n2,b\n" });
  const score = (evaluation_id) =>
    kernel.call("eval.classification", { evaluation_id }, { artifacts: { predictions: id } });

  expect(await score("unknown")).toMatchObject(failure("LOAD_FAILED", UNKNOWN));
  expect(processesOf()).toEqual([]);
  expect(await kernel.evaluations.results("unknown")).toEqual([]);
  expect(await score("known")).toMatchObject({ success: true });
});

test("an installed plugin with an unknown runtime is not served, and the listing says why", async () => {
  const first = await open();
  await first.plugins.install(subjectFolder("p"));
  await first.plugins.enable("p");
  expect(await first.call("p.ping")).toMatchObject({ success: true });
  await first.close();
  const db = new DatabaseSync(join(first.dataDir, "store.db"));
  db.exec("UPDATE install_versions SET record = json_set(record, '$.manifest.runtime', 'cobol')");
  db.close();

  const kernel = await open({ dataDir: first.dataDir });
  expect(await kernel.call("p.ping")).toMatchObject({ success: false });
  expect((await kernel.plugins.list()).find(({ id }) => id === "p").problem).toMatch(UNKNOWN);
  expect(processesOf("p")).toEqual([]);
});
