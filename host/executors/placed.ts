// A job that is `glovebox call` on a packed plugin. What comes back is believed no more than a plugin is.
import { join } from "node:path";
import * as z from "zod";
import { ERROR_CODES, type ErrorInfo, GloveboxError } from "../../src/errors.ts";
import { KiB } from "../../src/limits.ts";
import { LOG_LEVELS } from "../../src/protocol/messages.ts";
import type { Job } from "../../src/sdk/executor.ts";
import { cut } from "../../src/values/text.ts";
import type { Ready, Route } from "../registry/plugin.ts";
import type { Resolved } from "../services/artifact-inputs.ts";
import type { ServiceEnvironment } from "../services/service.ts";
import type { ContentRef, NewArtifact } from "../store/index.ts";
import { cacheDir, PACKAGE_ROOT } from "../store/layout.ts";
import { bubblewrapArguments } from "../walls/index.ts";
import { engineMounts, INSIDE } from "../walls/jail.ts";
import { seccompFilter } from "../walls/seccomp.ts";
import type { Work } from "./work.ts";

/** Beyond the plugin's own deadline: for starting a kernel, bundling, and copying artifacts. */
const SPARE_SECONDS = 300;
/** At home these would say that the run's own store, budget or operator had stopped the step. */
const HOME_CODES = ["STORE_FAILED", "BUDGET_EXCEEDED", "CANCELLED", "EVALUATION_FAILED"];

/** What `glovebox call --json` prints. The fields that are a plugin's go through the plugin's own check. */
const PRINTED = z.object({
  metrics: z.unknown().optional(),
  observations: z.unknown().optional(),
  resource_usage: z.unknown().optional(),
  artifacts: z
    .array(z.looseObject({ id: z.string(), sha256: z.string().regex(/^[0-9a-f]{64}$/), parents: z.array(z.string()) }))
    .default([]),
  logs: z.array(z.object({ level: z.enum(LOG_LEVELS), message: z.string() })).default([]),
  error: z
    .object({
      code: z.enum(ERROR_CODES),
      message: z.string(),
      plugin_code: z.string().optional(),
      stack: z.string().optional(),
    })
    .optional(),
});

export interface PlacedCall {
  route: Route;
  plugin: Ready;
  /** As JSON text. */
  inputs: string;
  artifacts: Resolved;
  /** The plugin as a ZIP. */
  packed: ContentRef;
  resources: Job["resources"];
}

export function placedWork({ limits, walls }: ServiceEnvironment, call: PlacedCall): Work {
  const { route, plugin, inputs, packed, resources } = call;
  const { timeoutMs, memoryMb } = plugin.settings;
  const files = Object.entries(call.artifacts).map(([name, record], at) => ({
    name,
    record,
    path: `inputs/${at}/${record.name}`,
  }));
  const command: Job["command"] = [
    ...([process.execPath, join(PACKAGE_ROOT, "dist", "cli.js"), "call", route.capability.id] as const),
    ...["--json", "--data-dir=data", "--plugin=plugin.zip", "--input=@inputs.json"],
    ...files.map(({ name, path }) => `--artifact=${name}=${path}`),
  ];
  const timeoutSeconds = Math.ceil(timeoutMs / 1000) + SPARE_SECONDS;
  const invalid = (problem: string) => new GloveboxError("INVALID_RESULT", cut(problem, limits.errorBytes));

  return {
    job: { command, outputs: [], env: {}, inputs: files.map(({ path }) => path), timeoutSeconds, resources },
    needsLaunch: true,

    async stageInputs(folder) {
      const { packageBytes } = limits;
      const there = {
        ...{ ...limits, timeoutMs, maxTimeoutMs: timeoutMs },
        ...{ isolateMemoryMb: memoryMb, workerMemoryMb: memoryMb, maxMemoryMb: memoryMb },
        // The plugin has been accepted here, perhaps as a folder, to which a ZIP's limits do not apply.
        ...{ zipBytes: 2 * packageBytes, zipUnpackedBytes: 2 * packageBytes, zipFiles: 65_535 },
      };
      const written = Object.entries(there).map(([name, value]) => [
        name.replace(/[A-Z]/g, "_$&").toLowerCase(),
        value,
      ]);
      await folder.stage("data/config.yaml", JSON.stringify({ limits: Object.fromEntries(written) }));
      await folder.stage("inputs.json", inputs);
      await folder.stage("plugin.zip", packed);
      for (const { path, record } of files) await folder.stage(path, record);
    },

    // That kernel jails the plugin itself. It would run an isolate with no jail too, so the probe rules that out.
    async commands() {
      const { engine, jail } = walls();
      const { PATH, GLOVEBOX_NODE } = process.env;
      const variables = Object.entries({ PATH, GLOVEBOX_NODE, GLOVEBOX_CACHE_DIR: cacheDir() });
      const env = ["/usr/bin/env", "-i", ...variables.flatMap(([name, value]) => (value ? [`${name}=${value}`] : []))];
      const setUp = bubblewrapArguments({ mounts: engineMounts(engine), setUp: ["--seccomp", "4"] });
      const probe = [...env, jail?.bwrap ?? "bwrap", ...setUp, INSIDE.node, "-e", "0"];
      return { probe, command: [...env, ...command], filter: seccompFilter() };
    },

    async harvest(folder, ending, stage) {
      if (ending.error) return { drafts: [], error: ending.error };
      // Indentation and escapes make the text longer than the values that it holds.
      const text = await folder.readText("control", "stdout.txt", 16 * (limits.valueBytes + limits.logBytes));
      const printed = PRINTED.safeParse(parse(text)).data;
      if (!printed) {
        const said = (await folder.readText("control", "stderr.txt", KiB))?.trim();
        throw invalid(
          `glovebox call gave no result on its node, and exited with status ${ending.exitCode}. ${said ?? ""}`,
        );
      }
      const { metrics, observations, resource_usage: resourceUsage, error } = printed;
      const names = new Map(printed.artifacts.map(({ id, name }) => [id, name]));
      const artifacts = printed.artifacts.map(({ name, type, kind, media_type: mediaType, metadata, parents }) => {
        const parentNames = parents.flatMap((id) => (names.has(id) ? [names.get(id)] : []));
        return { name, type, kind, mediaType, metadata, parentNames };
      });
      const said = { metrics, observations, resourceUsage, artifacts, ...(error && { error: "It failed." }) };
      const checked = route.checkResult(JSON.stringify(said));

      const drafts: NewArtifact[] = [];
      for (const [at, { parents, ...fields }] of checked.artifacts.entries()) {
        const sha256 = printed.artifacts[at]?.sha256;
        const content = await stage(folder.read("files", `data/content/${sha256}`));
        if (content.sha256 !== sha256)
          throw invalid(`The artifact ${fields.name} was damaged on its way from the node.`);
        drafts.push({ ...fields, content, siblingParents: parents, producer: plugin.producer });
      }
      const logs = printed.logs.map((line) => ({ ...line, plugin: plugin.manifest.id, call: null }));
      const { metrics: kept, observations: observed, resourceUsage: used } = checked;
      const failure = error && errorOf(error, limits.errorBytes);
      return { drafts, logs, metrics: kept, observations: observed, resourceUsage: used, error: failure };
    },
  };
}

function parse(text = ""): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function errorOf(error: NonNullable<z.output<typeof PRINTED>["error"]>, maxBytes: number): ErrorInfo {
  const { code, message, plugin_code: pluginCode, stack } = error;
  return {
    code: HOME_CODES.includes(code) ? "CRASHED" : code,
    message: cut(message, maxBytes),
    ...(pluginCode !== undefined && { pluginCode: cut(pluginCode, maxBytes) }),
    ...(stack && { stack: cut(stack, maxBytes) }),
  };
}
