// A job that is one call of a packed plugin, by a kernel on the node.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Job } from "../../src/sdk/executor.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Ready } from "../registry/plugin.ts";
import type { Route } from "../registry/route.ts";
import type { Resolved } from "../services/artifact-inputs.ts";
import type { ServiceEnvironment } from "../services/context.ts";
import { type ContentRef, Store } from "../store/index.ts";
import { cacheDir, PACKAGE_ROOT } from "../store/layout.ts";
import { engineSpec, INSIDE, withOnly } from "../walls/index.ts";
import { jailOnNode } from "./launcher.ts";
import { harvestCall } from "./placed-result.ts";
import type { Work } from "./work.ts";

/** Beyond the plugin's own deadline: for starting a kernel, bundling, and copying artifacts. */
const SPARE_SECONDS = 300;

/** What `glovebox call` does. Its flags could not carry a step's settings, or its artifacts with all their fields. */
const CALL = `import { readFileSync } from "node:fs";
import { GloveboxError, Kernel } from ${JSON.stringify(pathToFileURL(join(PACKAGE_ROOT, "dist", "index.js")))};
const { opening, capability, inputs, options } = JSON.parse(readFileSync("call.json", "utf8"));
const result = await Kernel.open(opening).then(
  (kernel) => kernel.call(capability, inputs, options).finally(() => kernel.close()),
  (error) => (error instanceof GloveboxError ? { error: { code: error.code, message: error.message } } : Promise.reject(error)),
);
console.log(JSON.stringify(result));
process.exitCode = result.success ? 0 : 1;
`;

export interface PlacedCall {
  route: Route;
  plugin: Ready;
  scope: Scope;
  /** As JSON text. */
  inputs: string;
  artifacts: Resolved;
  /** The plugin as a ZIP. */
  packed: ContentRef;
  resources: Job["resources"];
}

export function placedWork(environment: ServiceEnvironment, call: PlacedCall): Work {
  const { limits, walls } = environment;
  const { route, plugin, scope, inputs, packed, resources } = call;
  const { settings } = plugin;
  const command: Job["command"] = [process.execPath, "call.mjs"];
  const timeoutSeconds = Math.ceil(settings.timeoutMs / 1000) * (1 + settings.retries) + SPARE_SECONDS;

  return {
    job: { command, outputs: [], env: {}, inputs: ["call.mjs", "call.json", "plugin.zip"], timeoutSeconds, resources },
    needsLaunch: true,
    folders: () => [],

    async stageInputs(folder) {
      // The plugin has been accepted here, perhaps as a folder, to which a ZIP's limits do not apply.
      const zip = { zipBytes: 2 * limits.packageBytes, zipUnpackedBytes: 2 * limits.packageBytes, zipFiles: 65_535 };
      const plugins = [{ path: "plugin.zip", config: settings }];
      const opening = { dataDir: "data", limits: { ...limits, ...zip }, plugins };
      const options = {
        runId: scope.runId,
        artifacts: await copyArtifacts(environment, call, join(folder.files, "data")),
      };
      const order = { opening, capability: route.capability.id, inputs: JSON.parse(inputs), options };
      await folder.stage("call.mjs", CALL);
      await folder.stage("call.json", JSON.stringify(order));
      await folder.stage("plugin.zip", packed);
    },

    // That kernel jails the plugin itself. It would run an isolate with no jail too, so the probe rules that out.
    async commands() {
      const { engine, jail } = walls();
      const { PATH, GLOVEBOX_NODE } = process.env;
      const env = withOnly({
        ...(PATH && { PATH }),
        ...(GLOVEBOX_NODE && { GLOVEBOX_NODE }),
        GLOVEBOX_CACHE_DIR: cacheDir(),
      });
      const { words, inputs } = jailOnNode(jail, { ...engineSpec(engine), command: [INSIDE.node, "-e", "0"] });
      return { probe: { words: [...env, ...words], inputs }, command: [...env, ...command] };
    },

    harvest: (folder, ending, stage) => harvestCall({ route, plugin, limits }, folder, ending, stage),
  };
}

/** Makes the node's data folder, with the step's artifacts and no others. Gives their ids there, by input name. */
async function copyArtifacts({ store, limits }: ServiceEnvironment, { artifacts, scope }: PlacedCall, dataDir: string) {
  const there = Store.open(dataDir, limits);
  try {
    const ids = new Map<string, string | undefined>();
    for (const record of Object.values(artifacts)) {
      if (ids.has(record.id)) continue;
      const { name, type, kind, mediaType, metadata, producer } = record;
      const content = await there.content.stage(store.content.stream(record));
      try {
        const [copy] = there.artifacts.add([{ name, type, kind, mediaType, metadata, producer, content }], scope);
        ids.set(record.id, copy?.id);
      } finally {
        await content.discard();
      }
    }
    return Object.fromEntries(Object.entries(artifacts).map(([name, { id }]) => [name, ids.get(id)]));
  } finally {
    there.close();
  }
}
