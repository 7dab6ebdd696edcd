// The replies that clients rely on most, as the OpenAPI document describes them.
import * as z from "zod";
import { ERROR_CODES } from "../../src/errors.ts";
import { ARTIFACT_TYPES } from "../../src/values/artifact.ts";

const numbers = z.record(z.string(), z.number());
const data = z.record(z.string(), z.unknown());

const ERROR = z.object({
  code: z.enum(ERROR_CODES),
  message: z.string(),
  plugin_code: z.string().optional(),
  stack: z.string().optional(),
});

export const REFUSAL = z.object({ error: ERROR });

export const ARTIFACT = z.object({
  id: z.string(),
  name: z.string(),
  type: z.enum(ARTIFACT_TYPES),
  kind: z.string().nullable(),
  media_type: z.string(),
  sha256: z.string(),
  size: z.int(),
  metadata: data,
  parents: z.array(z.string()),
});

export const RESULT = z.object({
  success: z.boolean(),
  metrics: numbers,
  observations: data,
  artifacts: z.array(ARTIFACT),
  resource_usage: numbers,
  logs: z.array(z.object({ plugin: z.string(), level: z.string(), message: z.string() })),
  duration_ms: z.number(),
  error: ERROR.optional(),
});

export const LEADERBOARD = z.array(
  z.object({
    rank: z.int(),
    user_id: z.string(),
    attempts: z.int(),
    metrics: numbers,
    final: numbers.optional(),
    error: ERROR.optional(),
  }),
);

export const VERDICTS = z.object({
  results: z.array(z.object({ task_id: z.union([z.string(), z.int()]), passed: z.boolean(), result: z.string() })),
});
