import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { parseDependency } from "../../src/formats/dependency.ts";
import { parseManifest } from "../../src/formats/manifest.ts";
import { DEFAULT_LIMITS, MiB } from "../../src/limits.ts";
import { EVALUATOR, manifestWith, read, refusal } from "./support.ts";

const TEXT = `id: acme.stats
version: 1.2.0
sdk_version: 1
author: Åse 山田
description: |
  Summarises
  a column.
entrypoint: index.ts
capabilities:
  - id: stats.describe
    description: Mean and range of one column.
    input_schema:
      - { name: column, type: string, description: Its header }
      - { name: max_digits, type: integer, description: Decimals to keep, default: 2 }
    artifact_inputs: { table: { kind: table } }
    artifact_outputs: [column_summary]
    metrics: [mean]
`;
const problems = (action) => refusal("INVALID_MANIFEST", action);

describe("a sound manifest", () => {
  test("is plain JSON with its defaults filled in, and asks for nothing", () => {
    const manifest = read(TEXT);
    expect(JSON.parse(JSON.stringify(manifest))).toEqual(manifest);
    expect(manifest).toMatchObject({ name: "acme.stats", type: "tool", runtime: "isolate", author: "Åse 山田" });
    expect(manifest).toMatchObject({
      permissions: [],
      accessRole: "research",
      trustedMetrics: false,
      costTier: "free",
    });
    expect(manifest.capabilities[0].artifactInputs).toEqual({
      table: { kind: "table", required: true, description: "" },
    });
    expect(manifest.capabilities[0].inputSchema).toEqual([
      { name: "column", type: "string", description: "Its header", required: true },
      { name: "max_digits", type: "integer", description: "Decimals to keep", required: false, default: 2 },
    ]);
  });

  test.each([
    ["with a BOM", `\uFEFF${TEXT}`],
    ["with CRLF", TEXT.replaceAll("\n", "\r\n")],
    ["between document marks", `---\n${TEXT}---\n`],
    ["with keys left empty", `${TEXT}tags:\nsecrets:\nlimits:\n`],
    ["as JSON indented with tabs", JSON.stringify(parse(TEXT), null, "\t")],
  ])("reads the same %s", (_, text) => {
    expect(read(text)).toEqual(read(TEXT));
  });

  test("keeps what it asks for", () => {
    const manifest = manifestWith({
      permissions: ["network_access"],
      network: ["*.Example.com", "localhost:8080"],
      secrets: { API_KEY: { hosts: ["api.example.com"], prefix: "Bearer " } },
      limits: { timeout_ms: 5, memory_mb: 64 },
      entrypoint: ".\\src\\index.ts",
      dependencies: ["a:b", "npm:@scope/name@^1.2"],
    });
    expect(manifest.network).toEqual(["*.example.com", "localhost:8080"]);
    expect(manifest.secrets).toEqual({
      API_KEY: { hosts: ["api.example.com"], header: "Authorization", prefix: "Bearer " },
    });
    expect(manifest.limits).toEqual({ timeoutMs: 5, memoryMb: 64 });
    expect(manifest.entrypoint).toBe("src/index.ts");
    expect(manifest.dependencies.map(parseDependency)).toEqual([
      { kind: "plugin", name: "a:b", range: "*" },
      { kind: "npm", name: "@scope/name", range: "^1.2" },
    ]);
  });

  test("may use __proto__ and constructor as names, and inherits none", () => {
    const example = JSON.parse('{"__proto__":{"polluted":1}}');
    const input_schema = JSON.parse('{"__proto__":"object"}');
    const manifest = manifestWith({}, { input_schema, example, artifact_inputs: { constructor: {} } });
    const [capability] = manifest.capabilities;
    expect(JSON.stringify(capability.example)).toBe('{"__proto__":{"polluted":1}}');
    expect(Object.keys(capability.artifactInputs)).toEqual(["constructor"]);
    expect(manifest.secrets.constructor).toBeUndefined();
    expect({}.polluted).toBeUndefined();
  });

  test("of an evaluator may show evaluation_id in its example without declaring it", () => {
    const { capabilities } = manifestWith(EVALUATOR, { example: { evaluation_id: "holdout" } });
    expect(capabilities[0].example).toEqual({ evaluation_id: "holdout" });
  });

  test("is what the reference page shows", () => {
    const page = readFileSync(new URL("../../docs/manifest.md", import.meta.url), "utf8");
    expect(read(page.split(/```(?:yaml)?\n/)[1]).capabilities[0].id).toBe("stats.describe");
  });
});

describe("a faulty manifest", () => {
  test("gets every problem at once, each with its line", () => {
    const text = TEXT.replace("1.2.0", "1.0").replace("author", "autor").replace("integer", "int");
    expect(problems(() => read(text)).split("\n")).toEqual([
      "plugin.yaml:1: author is missing. Add it.",
      "plugin.yaml:2: version must be text, but YAML reads 1.0 as a number. Write three parts, such as 1.0.0.",
      'plugin.yaml:4: autor is not a known key. Did you mean "author"?',
      'plugin.yaml:14: capabilities[0].input_schema[1].type cannot be "int". Did you mean "integer"?',
    ]);
  });

  const network = { permissions: ["network_access"], network: ["*.example.com"] };
  test.each([
    [{ id: "1st" }, "Start with a letter"],
    [{ version: "2.0.0-beta" }, "MAJOR.MINOR.PATCH"],
    [{ sdk_version: 2 }, "runs SDK 1"],
    [{ sdk_version: undefined }, "sdk_version is missing"],
    [{ entrypoint: undefined }, "entrypoint is missing"],
    [{ useCases: [] }, 'Did you mean "use_cases"?'],
    [{ author: "  " }, "author is empty"],
    [{ min_system_version: "1.0.1" }, "Upgrade Glovebox"],
    [{ max_system_version: "0.10.0" }, "system version is 1.0.0"],
    [{ capabilities: [] }, "List at least one"],
    [{ capabilities: [null] }, "capabilities[0] is empty"],
    [{ entrypoint: "../index.ts" }, "inside the plugin's folder"],
    [{ entrypoint: "C:\\index.ts" }, "inside the plugin's folder"],
    [{ assets: ["/data/*"] }, "inside the plugin's folder"],
    [{ assets: ["{a,..}/*"] }, "inside the plugin's folder"],
    [{ limits: { timeout_ms: 0 } }, "above 0"],
    [{ permissions: ["network"] }, 'Did you mean "network_access"?'],
    [{ network: ["example.com"] }, "needs the permission network_access"],
    [{ programs: ["git"] }, "needs the permission system_call"],
    [{ api: ["orders"] }, "needs the permission user_data_access"],
    [{ ...network, network: ["https://example.com"] }, "no scheme or path"],
    [{ ...network, network: ["*"] }, "no scheme or path"],
    [{ ...network, secrets: { K: { hosts: ["notexample.com"] } } }, "not among the hosts in network"],
    [{ ...network, secrets: { K: { hosts: ["a.example.com"], header: "Host" } } }, "carries credentials"],
    [{ ...network, secrets: { K: { hosts: ["a.example.com"], prefix: "a\r\nb: " } } }, "printable ASCII"],
    [{ resources: { model: { sha256: "abc" } } }, "64 hex digits"],
    [{ dependencies: ["other@soon"] }, "id@range"],
    [{ dependencies: ["acme.stats"] }, "the plugin itself"],
    [{ required_hooks: ["call.befor"] }, 'Did you mean "call.before"?'],
    [{ homepage: "javascript:go()" }, "https://"],
    [{ type: "evaluator" }, /access_role: trusted_evaluator.*\n.*trusted_metrics: true/],
    [{ ...EVALUATOR, permissions: ["file_read"] }, "must be empty for an evaluator"],
  ])("with %j is refused", (plugin, message) => {
    expect(problems(() => manifestWith(plugin))).toMatch(message);
  });

  test.each([
    [{ aliases: ["stats.describe"] }, 'repeats "stats.describe"'],
    [{ metrics: ["RMSE", "rmse"] }, "ignoring case"],
    [{ artifact_outputs: ["evaluation_result"] }, "only an evaluation makes"],
    [{ diagnostics: ["rows"] }, "type: evaluator"],
    [{ input_schema: { t: "string" }, artifact_inputs: { t: {} } }, "also the name of an ordinary input"],
    [{ input_schema: { k: { type: "integer", default: "2" } } }, "k.default must be an integer"],
    [{ input_schema: { k: { type: "integer", enum: [1], default: 2 } } }, "must be one of 1"],
    [{ input_schema: { k: { type: "integer", enum: [1, "2"] } } }, "enum[1] must be an integer"],
    [{ input_schema: { k: { type: "integer", minimum: 1 } } }, "minimum is not enforced"],
    [{ input_schema: { k: { type: "array", items: { type: "string", pattern: "a" } } } }, "pattern is not enforced"],
    [{ input_schema: { k: { type: "string", items: "string" } } }, "only to the type array"],
    [{ input_schema: { k: { type: "object", properties: { ab: "string" }, required: ["abc"] } } }, 'mean "ab"'],
    [{ input_schema: { type: "object", properties: { k: { type: "string" } } } }, "whole JSON Schema"],
    [{ input_schema: ["a", "a"].map((name) => ({ name, type: "string" })) }, 'repeats "a"'],
    [{ input_schema: { k: "integer" }, example: { k: "5" } }, "example.k must be an integer"],
  ])("whose capability has %j is refused", (capability, message) => {
    expect(problems(() => manifestWith({}, capability))).toContain(message);
  });

  const laughs = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join("\n");
  const tower = Array.from({ length: 200 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}]`).join("\n");
  test.each([
    ["is empty", "", "The file is empty"],
    ["repeats a key", `${TEXT}id: other`, ':18: The key "id" is given twice'],
    ["has an unquoted wildcard", `${TEXT}network: [*.example.com]`, "Put it in quotes"],
    ["has an unquoted colon", `${TEXT}name: a: b`, ":18: "],
    ["has a tag", `${TEXT}name: !!binary aGk=`, "Remove the tag"],
    ["has a number that JSON cannot hold", `${TEXT}cost_per_call_usd: .inf`, "JSON cannot hold"],
    ["has two documents", `${TEXT}---\nid: b`, "second document"],
    ["is UTF-16", Buffer.from(TEXT, "utf16le").toString(), "Save it as UTF-8"],
    ["is too large", `# ${"é".repeat(600_000)}`, "limits.documentBytes"],
    ["is all tokens", `${TEXT}tags: [${"a,".repeat(500_000)}]`, "more than 131,072 words, marks and line breaks"],
    ["is all faults", `${TEXT}tags: [${",".repeat(100_000)}]`, "Unexpected ,"],
    ["multiplies aliases", `a0: &a0 x\n${laughs}`, "aliases expand"],
    ["holds its own alias", "a: &a [*a]", "no anchor before it"],
    ["nests brackets", "[".repeat(500_000), "limits.valueDepth"],
    ["nests lists", "- ".repeat(100_000), "limits.valueDepth"],
    ["nests through aliases", `a0: &a0 x\n${tower}`, "limits.valueDepth"],
  ])("that %s gets the cause", (_, text, message) => {
    expect(problems(() => read(text))).toContain(message);
  });

  test("whose nested defaults multiply is refused", () => {
    let property = { type: "integer", default: 1 };
    for (let level = 0; level < 30; level++) {
      property = { type: "array", default: [{}, {}], items: { type: "object", properties: { a: property } } };
    }
    expect(problems(() => manifestWith({}, { input_schema: { a: property } }))).toContain(
      "once defaults are filled in",
    );
  });

  test("with very many faulty items gets the first ones", () => {
    const text = `${TEXT}secrets: { K: { hosts: [${"1,".repeat(150_000)}] } }`;
    const message = problems(() => parseManifest(text, "plugin.yaml", { ...DEFAULT_LIMITS, documentBytes: 4 * MiB }));
    expect(message).toMatch(/^plugin.yaml:18: secrets.K.hosts\[0\] must be text[\s\S]*more problems/);
  });

  test("gets a bounded message, with no terminal escapes", () => {
    const keys = Array.from({ length: 500 }, (_, n) => `"\\e[2J${n}\\n": 1`).join("\n");
    const message = problems(() => read(TEXT + keys));
    expect(message.split("\n")).toHaveLength(51);
    expect(message).not.toContain("\x1b");
  });

  test("is never anything but INVALID_MANIFEST, whatever stands in a field", () => {
    const pluginKey = fc.constantFrom("capabilities", "secrets", "limits", "resources", "dependencies", "deprecated");
    const capabilityKey = fc.constantFrom(
      "input_schema",
      "output_schema",
      "example",
      "artifact_inputs",
      "failure_codes",
    );
    const key = fc.constantFrom("type", "name", "items", "properties", "enum", "default", "required", "__proto__");
    const value = fc.anything({ key, values: [fc.constantFrom(null, true, 1, "", "array", "object", "string")] });
    fc.assert(
      fc.property(fc.dictionary(pluginKey, value, { maxKeys: 1 }), fc.dictionary(capabilityKey, value), (...parts) => {
        try {
          expect(manifestWith(...parts).capabilities).not.toContain(undefined);
        } catch (error) {
          expect(error).toMatchObject({
            code: "INVALID_MANIFEST",
            message: expect.stringMatching(/^plugin.yaml:\d+: /),
          });
        }
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});

describe("text that was pasted", () => {
  const json = JSON.stringify(parse(TEXT), null, 2);
  test.each([
    [
      "a no-break space as indentation",
      TEXT.replace("    description: Mean", "\u00a0\u00a0\u00a0\u00a0description: Mean"),
      /:11: .*no-break/,
    ],
    ["a no-break space after a colon", TEXT.replace("version: 1.2.0", "version:\u00a01.2.0"), /:2: .*no-break/],
    ["a fence", `\`\`\`yaml\n${TEXT}\`\`\`\n`, /:1: .*code fence/],
    ["a fence around JSON", `\`\`\`json\n${json}\n\`\`\`\n`, /:1: .*code fence/],
    ["a closing fence", `${TEXT}\`\`\`\n`, /:18: .*code fence/],
    ["a // comment", `// Statistics\n${TEXT}`, /:1: .*"\/\/"/],
    ["a // comment in JSON", json.replace("\n", "\n  // Its name\n"), /:2: .*"\/\/"/],
    ["a // comment after a value", json.replace('"1.2.0",', '"1.2.0", // New'), /:3: .*"\/\/"/],
    ["curly quotes", json.replace('"id"', "“id”"), /:2: .*curly quotes/],
  ])("with %s is refused by line and cause", (_, text, cause) => {
    const message = problems(() => read(text));
    expect(message).toMatch(cause);
    expect(message).not.toContain("Implicit keys");
  });

  test("may hold all of these inside its texts, and they are not blamed for another fault", () => {
    const text = TEXT.replace("  a column.", "  ```js\n  // A:\u00a0b\n  ```").replace("Its header", '"a // b"');
    expect(read(text).description).toContain("// A:\u00a0b");
    expect(problems(() => read(`${text}autor: x\n`)).split("\n")).toHaveLength(1);
  });

  test.each(["2574604874062343519", "0x23bad6e4b0a2b15f"])("with the integer %s is refused, not rounded", (digits) => {
    expect(problems(() => read(TEXT.replace("default: 2", `default: ${digits}`)))).toContain("exactly");
  });
});
