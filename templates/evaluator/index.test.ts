import { direct, sandboxed } from "glovebox/testing";
import { afterAll, expect, test } from "vitest";
import plugin from "./index.ts";

// The first runs in this process, and shows all that the plugin returns. The second shows only what a caller gets.
const here = await direct(plugin, import.meta.dirname);
const walled = await sandboxed(import.meta.dirname, { trust: true });
afterAll(() => Promise.all([here.close(), walled.close()]));

const attempt = (answers: string) => ({ artifacts: { answers }, targets: { truth: "red\ngreen\n" } });

test("it scores the share of right answers, whatever their letter case and line endings", async () => {
  const { metrics } = await here.call("PLUGIN_ID.score", {}, attempt("RED\r\nblue"));
  expect(metrics).toEqual({ accuracy: 0.5 });
});

test("a caller gets only the declared code and its fixed text", async () => {
  const { error } = await walled.call("PLUGIN_ID.score", {}, attempt("red"));
  expect(error).toEqual({
    code: "EVALUATION_FAILED",
    pluginCode: "WRONG_LENGTH",
    message: "Give one line for each question.",
  });
}, 30_000);

test("with rows held back, an attempt is scored on the others alone", async () => {
  const { observations } = await walled.call("PLUGIN_ID.score", {}, { ...attempt("red\nblue"), holdout: 0.5 });
  expect(observations).toEqual({ rows: 1, rows_held_back: 1 });
}, 30_000);

test("a gap in the hidden answers is found before any attempt", async () => {
  const { error } = await here.call("PLUGIN_ID.score", {}, { ...attempt("red"), targets: { truth: "red\n\ngreen" } });
  expect(error?.message).toContain("Line 2 is empty");
});

test("the example contract is accepted", async () => {
  expect(await walled.run("contract.yaml")).toMatchObject({ status: "succeeded", metrics: { accuracy: 0.75 } });
}, 30_000);
