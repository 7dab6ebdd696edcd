import { expect, test, vi } from "vitest";
import { Lane } from "../../host/registry/schemas/lane.ts";
import { findBreaks } from "../../src/formats/breaking.ts";
import { readJsonSchema } from "../../src/formats/json-schema.ts";
import { compileJsonSchema } from "../../src/formats/json-schema-check.ts";
import { parseManifest } from "../../src/formats/manifest.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import { EVALUATOR, open, plugin, pluginFiles } from "../support/kernel.ts";

const object = (properties, more = {}) => ({ type: "object", properties, ...more });
const echoes = (schemas) =>
  Object.fromEntries(
    Object.entries(schemas).map(([id, json_schema]) => [id, { json_schema, body: "return { observations: inputs };" }]),
  );
const openWith = (schemas, options = {}) => open({ plugins: [plugin("acme.full", echoes(schemas))], ...options });
const manifestOf = (fields) =>
  parseManifest(pluginFiles("a", { run: { body: "", ...fields } })["plugin.yaml"], "plugin.yaml", DEFAULT_LIMITS);

const SEARCH = object(
  {
    pattern: { type: "string", minLength: 1, description: "What to find." },
    limit: { type: "integer", minimum: 1, default: 10 },
    after: { anyOf: [{ type: "string", format: "date" }, { type: "null" }] },
    "sort by": { type: "array", items: { $ref: "#/$defs/order" } },
  },
  {
    $schema: "http://json-schema.org/draft-07/schema#",
    $defs: { order: object({ way: { enum: ["up", "down"] } }) },
    required: ["pattern"],
    additionalProperties: false,
    "x-vendor": 1,
  },
);

test("a json_schema reaches models unchanged, and is enforced with faults that name the path", async () => {
  const launches = vi.spyOn(Lane.prototype, "run");
  const kernel = await openWith({ find: SEARCH });
  expect(kernel.tools("mcp")[0].inputSchema).toEqual(SEARCH);
  expect(kernel.tools("anthropic")[0].input_schema).toEqual(SEARCH);
  expect(kernel.tools("openai")[0].function.parameters).toEqual(SEARCH);

  const good = { pattern: "a", "sort by": [{ way: "up" }] };
  expect((await kernel.call("find", good)).observations).toEqual(good);
  const { error } = await kernel.call("find", { limit: 0, limt: 1, "sort by": [{}, { way: "left" }] });
  expect(error.code).toBe("INVALID_INPUT");
  expect(error.message.split("\n")).toEqual([
    "inputs.pattern is missing.",
    'inputs.limt is not declared. Did you mean "limit"?',
    "inputs.limit must be >= 1, not the number 0.",
    'inputs["sort by"][1].way must be one of "up", "down", not the text "left".',
  ]);

  const nulls = { pattern: "a", limit: null, after: null, "sort by": [{ way: null }] };
  expect((await kernel.callTool("find", nulls)).observations).toEqual({ pattern: "a", after: null, "sort by": [{}] });
  expect((await kernel.call("find", nulls)).error.code).toBe("INVALID_INPUT");
  // An ordinary check needs no process. A long one does, with the same answer.
  expect(launches).not.toHaveBeenCalled();
  const long = { pattern: "a", "sort by": [...Array(2000).fill({}), 7] };
  expect((await kernel.call("find", long)).error.message).toBe(
    'inputs["sort by"][2000] must be of type object, not the number 7.',
  );
  expect(launches).toHaveBeenCalled();
});

test.each([
  ["a draft-07 tuple", { items: [{ type: "string" }], additionalItems: false }, ["a"], ["a", 1]],
  ["a 2020-12 tuple", { prefixItems: [{ type: "string" }], items: { type: "number" } }, ["a", 1], ["a", "b"]],
  ["dependencies", { dependencies: { a: ["b"], c: { required: ["d"] } } }, { a: 1, b: 1 }, { c: 1 }],
  ["unevaluatedProperties", { allOf: [object({ a: true })], unevaluatedProperties: false }, { a: 1 }, { b: 1 }],
  ["a pointer to a sibling", object({ a: { type: "string" }, b: { $ref: "#/properties/a" } }), { b: "" }, { b: 1 }],
  ["an escaped pointer", { $ref: "#/definitions/a~1b%20c", definitions: { "a/b c": { const: 1 } } }, 1, 2],
  ["an anchor", { $ref: "#n", $defs: { x: { $anchor: "n", type: "null" } } }, null, 0],
  ["an $id", { $id: "https://a.test/r", $ref: "n", $defs: { x: { $id: "n", type: "null" } } }, null, 0],
  ["$recursiveRef", { type: "array", items: { $recursiveRef: "#" } }, [[[]]], [[1]]],
  ["$dynamicRef", { $dynamicAnchor: "t", type: "array", items: { $dynamicRef: "#t" } }, [[]], [1]],
  ["OpenAPI's nullable", { type: "string", nullable: true, id: "x", example: 1 }, null, 1],
  ["draft-04's bounds", { minimum: 0, exclusiveMinimum: true }, 1, 0],
  ["a pattern with loose escapes", { pattern: "^[\\w\\_]+\\-$" }, "a_-", "a"],
  ["a Unicode pattern", { pattern: "^\\p{L}+$" }, "é", "1"],
  ["a known format", { format: "email" }, "a@b.test", "a"],
  ["an unknown format", { type: "string", format: "constructor" }, "a", 1],
  ["a decimal step", { multipleOf: 0.01 }, 19.99, 0.005],
  ["a large step", { multipleOf: 1_048_576 }, 3_145_728, 1_048_577],
  ["a range that only a Unicode pattern has", { pattern: "^[\\p{Lu}\\u{1F600}-\\u{1F64F}]$" }, "😀", "a"],
  ["uniqueItems", { uniqueItems: true }, [{ a: 1 }, "1", 1], JSON.parse('[{"a":1,"b":2},{"b":2,"a":1}]')],
  ["a name that every object inherits", { required: ["toString"] }, { toString: 1 }, {}],
  ["$async", { $async: true, type: "string" }, "a", 1],
])("%s is read as servers write it", (_name, schema, good, bad) => {
  const { definitions, faults } = readJsonSchema(schema);
  const check = compileJsonSchema(definitions);
  expect([faults, check(good).faults]).toEqual([[], []]);
  expect(check(bad).faults[0]).toMatch(/^inputs/);
});

test("a manifest is refused for a part of its schema that would not be enforced", () => {
  const json_schema = object({ a: { $ref: "https://a.test/s.json" }, b: { minimum: "1" }, c: { pattern: "(" } });
  expect(() => manifestOf({ json_schema })).toThrow(
    /a\.\$ref is "https.* None is fetched.*\n.*b\.minimum must be a number.*\n.*c\.pattern must be a regular/,
  );
  expect(() => manifestOf({ json_schema: {}, input_schema: { a: "string" } })).toThrow("Remove one of them");
  expect(() => manifestOf({ json_schema: { type: "array" } })).toThrow("must be object");
  expect(() => manifestOf({ json_schema: SEARCH, artifact_inputs: { limit: {} } })).toThrow("Rename one");
});

test("a json_schema's names are held to the rule about versions", () => {
  const before = manifestOf({ json_schema: SEARCH });
  const after = manifestOf({ json_schema: { ...SEARCH, required: ["limit"] } });
  expect(findBreaks(before, after)).toEqual(["run: inputs.limit is now required."]);
});

test("an evaluation's inputs are checked against its evaluator's json_schema", async () => {
  const score = { body: "", metrics: ["m"], json_schema: object({ k: { minimum: 1 } }) };
  const kernel = await open({ plugins: [{ path: plugin("acme.judge", { score }, EVALUATOR), trust: true }] });
  const define = (k) =>
    kernel.evaluations.create({
      id: "e",
      evaluator: "score",
      targets: { t: { name: "t.txt", content: "1" } },
      maxCalls: 1,
      inputs: { k },
    });
  await expect(define(0)).rejects.toThrow("inputs.k must be >= 1");
  await expect(define(1)).resolves.toMatchObject({ id: "e" });
});

const doubling = Object.fromEntries(
  Array.from({ length: 60 }, (_, n) => [n, { anyOf: [1, 2].map(() => ({ $ref: `#/$defs/${n + 1}` })) }]),
);
const HOSTILE = {
  pattern: object({ a: { pattern: "^(a+)+$" } }),
  bomb: { $ref: "#/$defs/0", $defs: { ...doubling, 60: false } },
  loop: { allOf: [{ $ref: "#" }] },
};
const STUCK = { a: `${"a".repeat(60)}!` };

test("a check that would never end is stopped, and refuses only its own call", async () => {
  const kernel = await openWith(HOSTILE, { limits: { schemaTimeoutMs: 300 } });
  for (const name of Object.keys(HOSTILE)) {
    expect((await kernel.call(name, STUCK)).error).toMatchObject({
      code: "LIMIT_EXCEEDED",
      message: expect.stringContaining("limits.schemaTimeoutMs"),
    });
  }
});

test("a hostile schema and its inputs hold up neither the kernel nor another user", async () => {
  const kernel = await openWith(HOSTILE, { limits: { schemaTimeoutMs: 600_000 } });
  const stop = new AbortController();
  const stuck = Array.from({ length: 5 }, (_, n) =>
    kernel.call("pattern", STUCK, { userId: "mallory", signal: n === 0 ? stop.signal : undefined }),
  );
  // On a busy machine even this check can overrun its moment, and wait behind the others. Another is then sent.
  const answered = [];
  await vi.waitUntil(
    () => {
      void kernel.call("pattern", { a: "aa" }, { userId: "ada" }).then((result) => answered.push(result));
      return answered.length > 0;
    },
    { timeout: 60_000, interval: 200 },
  );
  expect(answered[0].observations).toEqual({ a: "aa" });
  stop.abort();
  expect((await stuck[0]).error.code).toBe("CANCELLED");
  await kernel.close();
  for (const { error } of await Promise.all(stuck)) expect(error.code).toBe("CANCELLED");
});

test("faults below a long key are not worked out on the kernel's thread", async () => {
  const launches = vi.spyOn(Lane.prototype, "run").mockClear();
  const kernel = await openWith({ lists: { additionalProperties: { items: { type: "string" } } } });
  expect((await kernel.call("lists", { short: [null] })).error.code).toBe("INVALID_INPUT");
  expect(launches).not.toHaveBeenCalled();
  expect((await kernel.call("lists", { ["a".repeat(1000)]: [null] })).error.code).toBe("INVALID_INPUT");
  expect(launches).toHaveBeenCalled();
});

test("a part of a schema is read once, however many references lead to parts around it", () => {
  const allOf = [{ $ref: "#/not" }, { $ref: "#/not/not" }];
  const { faults } = readJsonSchema({ allOf, not: { not: { minimum: "1" } } });
  expect(faults.map(({ path }) => path)).toEqual([["not", "not", "minimum"]]);
});

test("uniqueItems takes a long list of objects", async () => {
  const schemas = { unique: object({ rows: { uniqueItems: true } }) };
  const kernel = await openWith(schemas, { limits: { schemaTimeoutMs: 60_000 } });
  const rows = Array.from({ length: 100_000 }, (_, n) => ({ n: n % 99_999 }));
  expect((await kernel.call("unique", { rows })).error.message).toBe("inputs.rows must not hold the same item twice.");
});

test("text in a schema never runs as code", () => {
  for (const end of ['"', "'", "`", "*/", "\\", "\u2028", "\n", '"]', "${"]) {
    const text = `${end};globalThis.injected=1;//`;
    const named = { $id: text, $comment: text, title: text, format: text, [text]: text };
    const schema = object({ [text]: { ...named, enum: [text], const: text } }, { required: [text] });
    const check = compileJsonSchema(readJsonSchema({ ...schema, dependencies: { [text]: [text] } }).definitions);
    expect([check({ [text]: text }).faults.length, check({ [text]: 1 }).faults.length]).toEqual([0, 2]);
  }
  expect(globalThis.injected).toBeUndefined();
});
