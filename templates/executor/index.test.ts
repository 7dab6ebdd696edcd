import { sandboxed } from "glovebox/testing";
import { afterAll, expect, test } from "vitest";

const walled = await sandboxed(import.meta.dirname, { grants: ["system_call"] });
afterAll(() => walled.close());

test("a job reads its artifacts, and what it prints is stored", async () => {
  const job_spec = { command: ["sort", "names.txt"] };
  const result = await walled.call("PLUGIN_ID.run", { job_spec }, { artifacts: { "names.txt": "b\na\n" } });
  expect(result.observations).toMatchObject({ exit_code: 0 });
  expect(await result.artifacts.find(({ name }) => name === "stdout.txt")?.text()).toBe("a\nb\n");
}, 30_000);

test("a program that the manifest does not list is refused", async () => {
  const { error } = await walled.call("PLUGIN_ID.run", { job_spec: { command: ["ls"] } });
  expect(error?.code).toBe("PERMISSION_DENIED");
}, 30_000);

test("the example contract succeeds", async () => {
  expect(await walled.run("contract.yaml")).toMatchObject({ status: "succeeded" });
}, 30_000);
