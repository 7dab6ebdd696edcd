// What the two ways to test a plugin have in common, so that one test can run in both.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { GloveboxError } from "../../src/errors.ts";
import { MANIFEST_FILES, type Manifest, parseManifest } from "../../src/formats/manifest.ts";
import { callback, data } from "../../src/formats/shape.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";
import type { Artifact } from "../../src/sdk/context.ts";
import type { LlmRequest } from "../../src/sdk/outside.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { CallResult } from "../../src/values/result.ts";
import type { ApiFunction, CallOptions } from "../kernel/index.ts";

/** Its content, or that with a file name and a kind. The default name is its key. */
export type TestFile = string | Uint8Array | { content: string | Uint8Array; name?: string; kind?: string };

/** Gives the text of the model's answer. */
export type StandInModel = (request: LlmRequest) => string | Promise<string>;

export interface TestOptions {
  /** What the plugin sees as `ctx.config`. */
  config?: JsonObject;
  /** Stand-ins for the application's functions. */
  api?: Record<string, ApiFunction>;
  llm?: StandInModel;
}

/** @internal */
export const TEST_OPTIONS = { config: data.optional(), api: data.optional(), llm: callback };

export interface TestCallOptions extends Omit<CallOptions, "artifacts" | "runId"> {
  artifacts?: Record<string, TestFile>;
  /** Hidden answers, which make the call an evaluation. */
  targets?: Record<string, TestFile>;
  /** With `targets`: the share of rows to hold back. Default: 0, since one call is not answered with another. */
  holdout?: number;
}

export interface TestResult extends CallResult {
  /** Each with `text()`, `bytes()`, `json()` and `stream()`. */
  artifacts: Artifact[];
}

export interface TestPlugin {
  readonly manifest: Manifest;
  /** It resolves as `kernel.call` does: a failure is a result with an `error`. */
  call(capability: string, inputs?: Record<string, unknown>, options?: TestCallOptions): Promise<TestResult>;
  /** Runs `stop()`, and removes all that the test made. */
  close(): Promise<void>;
}

/** @internal */
export const pathOf = (place: string | URL): string => (typeof place === "string" ? place : fileURLToPath(place));

/** @internal */
export function readTestFile(
  key: string,
  file: TestFile,
): { name: string; kind?: string; content: string | Uint8Array } {
  return typeof file === "string" || file instanceof Uint8Array ? { name: key, content: file } : { name: key, ...file };
}

/**
 * As in a plugin, the readers are not enumerable, so an artifact compares equal to its record.
 * @internal
 */
export function readable(record: ArtifactRecord, content: Uint8Array): Artifact {
  const text = async () => new TextDecoder().decode(content);
  return Object.defineProperties(record, {
    bytes: { value: async () => new Uint8Array(content) },
    text: { value: text },
    json: { value: async () => JSON.parse(await text()) },
    stream: { value: () => new Blob([content]).stream() },
  }) as Artifact;
}

/** @internal */
export async function mapValues<From, To>(
  table: Record<string, From>,
  change: (key: string, value: From) => To | Promise<To>,
): Promise<Record<string, To>> {
  const changed: [string, To][] = [];
  for (const [key, value] of Object.entries(table)) changed.push([key, await change(key, value)]);
  return Object.fromEntries(changed);
}

/** @internal */
export function readManifest(folder: string): Manifest {
  const file = MANIFEST_FILES.map((name) => join(folder, name)).find((path) => existsSync(path));
  if (file) return parseManifest(new TextDecoder().decode(readFileSync(file)), file, DEFAULT_LIMITS);
  throw new GloveboxError("INVALID_PACKAGE", `${folder} has no manifest. Give the plugin's folder.`);
}
