// The routes for those who call plugins, enter evaluations, or score samples.
import { availableParallelism } from "node:os";
import { Readable } from "node:stream";
import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { attachment } from "../../src/formats/attachment.ts";
import { optionalText, readOptions } from "../../src/formats/options.ts";
import { readRecords } from "../../src/formats/samples.ts";
import { exactly } from "../../src/formats/shape.ts";
import { snakeCase } from "../../src/formats/snake-case.ts";
import { ARTIFACT_TYPES } from "../../src/values/artifact.ts";
import { isObject } from "../../src/values/json.ts";
import type { Called } from "../kernel/bearer.ts";
import { type CodeSample, TOOL_FORMATS } from "../kernel/index.ts";
import { ARTIFACT, LEADERBOARD, RESULT, VERDICTS } from "./replies.ts";
import { type Asked, type Route, route, SCOPE } from "./route.ts";
import { statusOf } from "./status.ts";

const BYTES = "application/octet-stream";
const MAX_SAMPLES = 10_000;

/** It passes untouched, whatever its keys. The kernel checks what is in it. */
const object = <Value>() =>
  z.custom<Record<string, Value>>(isObject, "must be an object.").meta({ type: "object" }).optional();

const SAMPLE = exactly({ task_id: z.union([z.string(), z.int()]), completion: optionalText, solution: optionalText });
const SAMPLES = exactly({ samples: z.array(SAMPLE).max(MAX_SAMPLES) });

/** A call that ran gives 200, also when it failed. */
function sendResult({ exchange, service }: Asked, { result, isRefused }: Called): Promise<void> {
  const { success, metrics, observations, artifacts, resourceUsage, logs, durationMs, error } = result;
  const [status, headers] = isRefused && error ? statusOf(error) : [200];
  const reply = {
    success,
    metrics,
    observations,
    artifacts: snakeCase(artifacts),
    resource_usage: resourceUsage,
    logs,
    duration_ms: durationMs,
    error: error && snakeCase(service.censor.error(error)),
  };
  return exchange.send(status, reply, headers);
}

/** `{ samples }`, or as in a file: a list, or one a line. */
async function readSamples(text: string): Promise<z.output<typeof SAMPLE>[]> {
  const records: Record<string, unknown>[] = [];
  for await (const { value } of readRecords(Readable.from([Buffer.from(text)]), "The body")) {
    if (records.push(value) > MAX_SAMPLES) break;
  }
  const [first = {}] = records;
  const given = records.length === 1 && "samples" in first ? first : { samples: records };
  return readOptions(SAMPLES, given, "the body").samples;
}

export const CALLING: Route[] = [
  route(
    "POST /v1/calls/:name",
    {
      summary: "Call a capability",
      right: "call",
      body: { inputs: object<unknown>(), artifacts: object<string>(), ...SCOPE },
      gives: RESULT,
    },
    async (asked) => {
      const { bearer, exchange, params, body } = asked;
      const options = {
        ...bearer.who(body.user_id, body.session_id),
        artifacts: body.artifacts,
        ...exchange.callOptions,
      };
      return sendResult(asked, await bearer.call(params.name, body.inputs, options));
    },
  ),

  route(
    "POST /v1/artifacts",
    {
      summary: "Store the body as an artifact",
      right: "call",
      query: {
        name: z.string(),
        type: z.enum(ARTIFACT_TYPES).optional(),
        kind: optionalText,
        media_type: optionalText,
        ...SCOPE,
      },
      takes: BYTES,
      gives: ARTIFACT,
    },
    ({ bearer, exchange, query: { user_id, session_id, media_type: mediaType, ...fields } }) =>
      bearer.kernel.artifacts.put(
        { ...fields, mediaType, content: exchange.chunks() },
        bearer.who(user_id, session_id),
      ),
  ),

  route(
    "GET /v1/artifacts/:id",
    { summary: "Download an artifact, as an attachment", right: "call", query: SCOPE, gives: BYTES },
    async ({ bearer, exchange, params: { id }, query }) => {
      const who = bearer.who(query.user_id, query.session_id);
      const { name, size } = await bearer.kernel.artifacts.get(id, who);
      await exchange.stream(bearer.kernel.artifacts.stream(id, who), {
        // Never the artifact's own type, so that no browser renders it.
        "content-type": BYTES,
        "content-disposition": attachment(name),
        "content-length": size,
        "content-security-policy": "default-src 'none'; sandbox",
      });
    },
  ),

  route(
    "GET /v1/tools",
    {
      summary: "List tools, in a provider's format",
      right: "call",
      query: { format: z.enum(TOOL_FORMATS).default("mcp") },
    },
    ({ bearer, exchange, query }) => exchange.send(200, bearer.kernel.tools(query.format)),
  ),

  route(
    "POST /mcp",
    { summary: "MCP, with no sessions", right: "call", query: SCOPE, takes: "application/json" },
    async (asked) =>
      (await import("./mcp.ts")).answerMcp(asked, asked.bearer.who(asked.query.user_id, asked.query.session_id)),
  ),

  route(
    "POST /v1/evaluations/:id/attempts",
    {
      summary: "Submit the body as predictions",
      right: "call",
      query: { name: optionalText },
      takes: BYTES,
      gives: RESULT,
    },
    async (asked) => {
      const { bearer, exchange, params, query } = asked;
      const file = { name: query.name, content: exchange.chunks() };
      return sendResult(asked, await bearer.attempt(params.id, file, exchange.callOptions));
    },
  ),

  route(
    "GET /v1/evaluations/:id/leaderboard",
    { summary: "Rank each user's counted attempt", right: "call", gives: LEADERBOARD },
    ({ bearer, params }) => bearer.kernel.evaluations.leaderboard(params.id),
  ),

  route(
    "POST /v1/score",
    {
      summary: "Score samples, also as a list or JSON Lines, in order",
      right: "score",
      takes: "application/json",
      reads: SAMPLES,
      gives: VERDICTS,
    },
    async ({ exchange, service: { scorer } }) => {
      if (!scorer) throw new GloveboxError("NOT_FOUND", "This server has no tasks. Start it with --tasks FILE.");
      const samples = await readSamples(await exchange.jsonText());
      const results: object[] = [];
      // A few at a time, so that requests take turns, and the rest is dropped after a fault or a closed connection.
      const waiting = (function* () {
        yield* samples.entries();
      })();
      const work = async () => {
        for (const [at, { task_id: taskId, ...code }] of waiting) {
          if (exchange.signal.aborted) throw new GloveboxError("CANCELLED", "The connection has closed.");
          results[at] = { taskId, ...(await scorer.check({ taskId, ...code } as CodeSample)) };
        }
      };
      await Promise.all(Array.from({ length: 4 * availableParallelism() }, work));
      return { results };
    },
  ),
];
