// What comes back from a placed step is believed no more than a plugin is.
import * as z from "zod";
import { ERROR_CODES, type ErrorInfo, GloveboxError } from "../../src/errors.ts";
import { KiB, type Limits } from "../../src/limits.ts";
import { LOG_LEVELS } from "../../src/protocol/messages.ts";
import { cut } from "../../src/values/text.ts";
import type { Ready } from "../registry/plugin.ts";
import type { Route } from "../registry/route.ts";
import type { NewArtifact } from "../store/index.ts";
import type { Ending } from "./ending.ts";
import type { JobFolder } from "./folder.ts";
import type { Harvest, Stage } from "./work.ts";

/** At home these would say that the run's own store, budget or operator had stopped the step. */
const HOME_CODES = ["STORE_FAILED", "BUDGET_EXCEEDED", "CANCELLED", "EVALUATION_FAILED"];

/** The result that the node prints. The fields that are a plugin's go through the plugin's own check. */
const PRINTED = z.object({
  metrics: z.unknown().optional(),
  observations: z.unknown().optional(),
  resourceUsage: z.unknown().optional(),
  artifacts: z
    .array(z.looseObject({ id: z.string(), sha256: z.string().regex(/^[0-9a-f]{64}$/), parents: z.array(z.string()) }))
    .default([]),
  logs: z.array(z.object({ level: z.enum(LOG_LEVELS), message: z.string() })).default([]),
  error: z
    .object({
      code: z.enum(ERROR_CODES),
      message: z.string(),
      pluginCode: z.string().optional(),
      stack: z.string().optional(),
    })
    .optional(),
});

export async function harvestCall(
  { route, plugin, limits }: { route: Route; plugin: Ready; limits: Limits },
  folder: JobFolder,
  ending: Ending,
  stage: Stage,
): Promise<Harvest> {
  const invalid = (problem: string) => new GloveboxError("INVALID_RESULT", cut(problem, limits.errorBytes));
  if (ending.error) return { drafts: [], error: ending.error };
  // Escapes make the text longer than the values that it holds.
  const text = await folder.readText("control", "stdout.txt", 16 * (limits.valueBytes + limits.logBytes));
  const printed = PRINTED.safeParse(parse(text)).data;
  if (!printed) {
    const said = (await folder.readText("control", "stderr.txt", KiB))?.trim();
    throw invalid(`The step gave no result on its node, and exited with status ${ending.exitCode}. ${said ?? ""}`);
  }
  const { metrics, observations, resourceUsage, error } = printed;
  const names = new Map(printed.artifacts.map(({ id, name }) => [id, name]));
  const artifacts = printed.artifacts.map(({ name, type, kind, mediaType, metadata, parents }) => {
    const parentNames = parents.flatMap((id) => (names.has(id) ? [names.get(id)] : []));
    return { name, type, kind, mediaType, metadata, parentNames };
  });
  const said = { metrics, observations, resourceUsage, artifacts, ...(error && { error: "It failed." }) };
  const checked = route.checkResult(JSON.stringify(said));

  const drafts: NewArtifact[] = [];
  for (const [at, { parents, ...fields }] of checked.artifacts.entries()) {
    const sha256 = printed.artifacts[at]?.sha256;
    const content = await stage(folder.read("files", `data/content/${sha256}`));
    if (content.sha256 !== sha256) throw invalid(`The artifact ${fields.name} was damaged on its way from the node.`);
    drafts.push({ ...fields, content, siblingParents: parents, producer: plugin.producer });
  }
  const logs = printed.logs.map((line) => ({ ...line, plugin: plugin.manifest.id, call: null }));
  const { metrics: kept, observations: observed, resourceUsage: used } = checked;
  const failure = error && errorOf(error, limits.errorBytes);
  return { drafts, logs, metrics: kept, observations: observed, resourceUsage: used, error: failure };
}

function parse(text = ""): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function errorOf(error: NonNullable<z.output<typeof PRINTED>["error"]>, maxBytes: number): ErrorInfo {
  const { code, message, pluginCode, stack } = error;
  return {
    code: HOME_CODES.includes(code) ? "CRASHED" : code,
    message: cut(message, maxBytes),
    ...(pluginCode !== undefined && { pluginCode: cut(pluginCode, maxBytes) }),
    ...(stack && { stack: cut(stack, maxBytes) }),
  };
}
