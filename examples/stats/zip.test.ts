import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Kernel } from "glovebox";
import { afterAll, expect, test } from "vitest";

// A kernel of its own, since sandboxed() would load the folder, and the ZIP has the same id.
const dataDir = mkdtempSync(join(tmpdir(), "stats-"));
const kernel = await Kernel.open({ dataDir });
afterAll(() => kernel.close().then(() => rmSync(dataDir, { recursive: true })));
const zip = Buffer.from(await kernel.plugins.pack(import.meta.dirname));

test("ZIP: it serves once it is installed and enabled, and until it is disabled", async () => {
  const call = () => kernel.call("stats.mean", { values: [2, 4] });
  await kernel.plugins.install(zip);
  expect((await call()).error?.code).toBe("UNAVAILABLE");
  await kernel.plugins.enable("acme.stats");
  expect((await call()).metrics).toEqual({ mean: 3 });
  await kernel.plugins.disable("acme.stats");
  expect((await call()).error?.code).toBe("UNAVAILABLE");
});

test("ZIP: one with a path that leads out is refused, and so is one that is too large", async () => {
  const escaping = Buffer.from(zip.toString("latin1").replaceAll("plugin.yaml", "../out.yaml"), "latin1");
  await expect(kernel.plugins.install(escaping)).rejects.toThrow("../out.yaml");
  await expect(kernel.plugins.install(Buffer.concat([zip, Buffer.alloc(10 << 20)]))).rejects.toThrow("zipBytes");
});
