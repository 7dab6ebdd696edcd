import { expect, test } from "vitest";
import { parseConfig } from "../../src/formats/config.ts";
import { resolveLimits } from "../../src/formats/limits.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import { refusal } from "./support.ts";

test("config.yaml names limits in snake_case, and may be empty", () => {
  expect(parseConfig("limits:\n  timeout_ms: 50\n", "config.yaml")).toEqual({ limits: { timeoutMs: 50 } });
  expect(parseConfig("# nothing yet\n", "config.yaml")).toEqual({});
});

test.each([
  ["timeoutMs: 5", 'config.yaml:2: limits.timeoutMs is not a known key. Did you mean "timeout_ms"?'],
  ["zip_bytes: 10MB", 'config.yaml:2: limits.zip_bytes must be a whole number above 0, not the text "10MB".'],
])("config.yaml with %s is refused", (line, message) => {
  expect(refusal("INVALID_INPUT", () => parseConfig(`limits:\n  ${line}`, "config.yaml"))).toBe(message);
});

test("config.yaml sets up the model in snake_case", () => {
  const text = "llm:\n  provider: openai\n  model: m\n  api_key_env: KEY\n  input_usd_per_million: 0.5\n";
  const llm = { provider: "openai", model: "m", apiKeyEnv: "KEY", inputUsdPerMillion: 0.5 };
  expect(parseConfig(text, "config.yaml")).toEqual({ llm });
});

test.each([
  ["provider: opnai, model: m", 'llm.provider cannot be "opnai". Did you mean "openai"?'],
  ["provider: openai", "llm.model is missing. Add it."],
  ["provider: openai, model: m, api_key_env: sk-1", "llm.api_key_env must be the name of an environment variable."],
])("config.yaml with the model %s is refused", (fields, message) => {
  expect(refusal("INVALID_INPUT", () => parseConfig(`llm: { ${fields} }`, "config.yaml"))).toBe(
    `config.yaml:1: ${message}`,
  );
});

test("a later limit wins, and an undefined one changes nothing", () => {
  const limits = resolveLimits({ timeoutMs: 1, zipFiles: 2 }, undefined, { timeoutMs: 3, zipFiles: undefined });
  expect(limits).toEqual({ ...DEFAULT_LIMITS, timeoutMs: 3, zipFiles: 2 });
});

test.each([0, -1, 1.5, Number.NaN, Infinity, "5", null, 2 ** 31])("a timeout of %s is refused", (timeoutMs) => {
  expect(refusal("INVALID_INPUT", () => resolveLimits({ timeoutMs }))).toMatch(/^limits\.timeoutMs must be/);
});

test("an unknown limit is refused with the nearest name", () => {
  expect(refusal("INVALID_INPUT", () => resolveLimits({ timeout: 5 }))).toContain('Did you mean "timeoutMs"?');
});
