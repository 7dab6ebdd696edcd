// A job that is `glovebox call` on a packed plugin.
import { join } from "node:path";
import type { Job } from "../../src/sdk/executor.ts";
import type { Ready, Route } from "../registry/plugin.ts";
import type { Resolved } from "../services/artifact-inputs.ts";
import type { ServiceEnvironment } from "../services/service.ts";
import type { ContentRef } from "../store/index.ts";
import { cacheDir, PACKAGE_ROOT } from "../store/layout.ts";
import { bubblewrapArguments } from "../walls/index.ts";
import { engineMounts, INSIDE } from "../walls/jail.ts";
import { seccompFilter } from "../walls/seccomp.ts";
import { harvestCall } from "./placed-result.ts";
import type { Work } from "./work.ts";

/** Beyond the plugin's own deadline: for starting a kernel, bundling, and copying artifacts. */
const SPARE_SECONDS = 300;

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

    harvest: (folder, ending, stage) => harvestCall({ route, plugin, limits }, folder, ending, stage),
  };
}
