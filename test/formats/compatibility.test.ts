import { expect, test } from "vitest";
import { compareManifests } from "../../src/formats/compatibility.ts";
import { manifestWith } from "./support.ts";

const breaks = (old, next) => compareManifests(manifestWith({}, old), manifestWith({}, next)).breaking;
const input = (k) => ({ input_schema: { k } });
const output = (k) => ({ output_schema: { k } });

test("an update shows each change in what the plugin asks for", () => {
  const asks = (host) => ({ network: [host], secrets: { KEY: { hosts: [host] } } });
  const old = manifestWith({ ...asks("a.example"), permissions: ["network_access", "file_read"] });
  const next = manifestWith(
    {
      ...asks("b.example"),
      permissions: ["network_access", "system_call"],
      programs: ["git"],
      access_role: "trusted_evaluator",
      version: "2.0.0",
    },
    { metrics: ["mean"] },
  );
  expect(compareManifests(old, next)).toEqual({
    permissions: { added: ["system_call"], removed: ["file_read"] },
    hosts: { added: ["b.example"], removed: ["a.example"] },
    programs: { added: ["git"], removed: [] },
    api: { added: [], removed: [] },
    calls: { added: [], removed: [] },
    secrets: { added: [], removed: [], changed: ["KEY"] },
    capabilities: { added: [], removed: [], changed: ["stats.describe"] },
    trust: { before: false, after: true },
    runtime: { before: "isolate", after: "isolate" },
    breaking: [],
    isMajor: true,
  });
  expect(compareManifests(old, manifestWith({ version: "1.10.0" })).isMajor).toBe(false);
});

test.each([
  [{}, { id: "other" }, "capability stats.describe was removed"],
  [{ aliases: ["old"] }, {}, "alias old was removed"],
  [{ metrics: ["mean"] }, { id: "new", aliases: ["stats.describe"], metrics: ["avg"] }, 'metric "mean"'],
  [{}, input("string"), "inputs.k is now required"],
  [input({ type: "string", required: false }), {}, "inputs.k was removed"],
  [input("number"), input("integer"), "from number to integer"],
  [input({ type: "integer", enum: [1, 2] }), input({ type: "integer", enum: [1] }), "no longer takes 2"],
  [input("array"), input({ type: "array", items: "string" }), "restricts its items"],
  [input({ type: "array", items: "integer" }), input({ type: "array", items: "string" }), "inputs.k[] changed"],
  [output("string"), {}, "observations.k was removed"],
  [output("integer"), output("number"), "from integer to number"],
  [output("string"), output({ type: "string", required: false }), "may now be absent"],
  [{ artifact_outputs: ["table"] }, {}, 'artifact kind "table"'],
  [{}, { artifact_inputs: { t: {} } }, "is now required"],
  [{ artifact_inputs: { t: "table" } }, { artifact_inputs: { t: "image" } }, 'needs the kind "image"'],
])("going from %j to %j breaks callers", (old, next, message) => {
  expect(breaks(old, next)).toEqual([expect.stringContaining(message)]);
});

test.each([
  [{}, input({ type: "integer", default: 1 })],
  [input("integer"), input({ type: "number", required: false })],
  [input({ type: "integer", enum: [1] }), input({ type: "integer", enum: [2, 1] })],
  [{}, { id: "new", aliases: ["stats.describe"], metrics: ["mean"] }],
  [output("number"), { output_schema: { k: "integer", extra: "string" } }],
  [{}, { artifact_inputs: { t: { required: false } } }],
])("going from %j to %j breaks none", (old, next) => {
  expect(breaks(old, next)).toEqual([]);
});
