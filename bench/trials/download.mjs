// One large download from a server on loopback: by a worker plugin through the gateway, or by the same code directly.
import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setDefaultCACertificates } from "node:tls";
import { Kernel } from "../../dist/index.js";
import { newDataDir, observationsOf } from "../contenders/glovebox.mjs";
import { scratch, writeFolder } from "../harness/jobs.mjs";
import { requireRight } from "../harness/questions.mjs";
import { inTurn, timed } from "../harness/timing.mjs";

const BYTES = 128 * 2 ** 20;

function download(get, url) {
  return new Promise((resolve, reject) => {
    let bytes = 0;
    get(url, (response) => {
      response.on("data", ({ length }) => {
        bytes += length;
      });
      response.on("end", () => resolve(bytes)).on("error", reject);
    }).on("error", reject);
  });
}

async function inWorker(scheme, host) {
  const path = scratch(`download-${process.pid}`);
  const manifest = {
    ...{ id: "bench.download", version: "1.0.0", sdk_version: 1, author: "Bench", description: "Downloads." },
    ...{ runtime: "worker", entrypoint: "index.js", permissions: ["network_access"], network: [host] },
    capabilities: [{ id: "download", description: "Downloads." }],
  };
  const code = `import { definePlugin } from "glovebox/sdk";
    import { get } from "node:${scheme}";
    ${download}
    export default definePlugin({ execute: async () => ({ observations: { bytes: await download(get, "${scheme}://${host}") } }) });`;
  writeFolder(path, { "plugin.yaml": JSON.stringify(manifest), "index.js": code });
  const grants = [{ permission: "network_access", targets: [host] }];
  const kernel = await Kernel.open({ dataDir: newDataDir(), plugins: [{ path, grants }] });
  return { run: async () => observationsOf(await kernel.call("download")).bytes, close: () => kernel.close() };
}

export async function large({ scheme, isDirect }) {
  const server = fork(join(import.meta.dirname, "download-server.mjs"), [scheme, `${BYTES}`]);
  const [{ host, authority }] = await once(server, "message");
  setDefaultCACertificates([authority]);
  const { get } = await import(`node:${scheme}`);
  const client = isDirect ? { run: () => download(get, `${scheme}://${host}`) } : await inWorker(scheme, host);
  return {
    round: (ms) => inTurn(() => timed(client.run, (bytes) => requireRight(bytes === BYTES, bytes)), ms),
    async close() {
      await client.close?.();
      server.disconnect();
    },
  };
}
