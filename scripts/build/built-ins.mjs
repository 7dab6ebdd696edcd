// The built-in plugins' manifests, parsed once here and not by every kernel that opens.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../install.mjs";
import { evaluate } from "./evaluate.mjs";

export async function buildBuiltIns() {
  const { parseManifest, DEFAULT_LIMITS } = await evaluate(`
    export { parseManifest } from "./src/formats/manifest.ts";
    export { DEFAULT_LIMITS } from "./src/limits.ts";`);
  const manifests = readdirSync(join(ROOT, "plugins"), { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => {
      const file = join(ROOT, "plugins", name, "plugin.yaml");
      return [name, parseManifest(readFileSync(file, "utf8"), file, DEFAULT_LIMITS)];
    });
  mkdirSync(join(ROOT, "dist"), { recursive: true });
  writeFileSync(join(ROOT, "dist/built-ins.json"), JSON.stringify(Object.fromEntries(manifests)));
}
