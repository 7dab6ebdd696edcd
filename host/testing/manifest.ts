import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { GloveboxError } from "../../src/errors.ts";
import { MANIFEST_FILES, type Manifest, parseManifest } from "../../src/formats/manifest.ts";
import { DEFAULT_LIMITS } from "../../src/limits.ts";

export function readManifest(folder: string): Manifest {
  const file = MANIFEST_FILES.map((name) => join(folder, name)).find((path) => existsSync(path));
  if (file) return parseManifest(new TextDecoder().decode(readFileSync(file)), file, DEFAULT_LIMITS);
  throw new GloveboxError("INVALID_PACKAGE", `${folder} has no manifest. Give the plugin's folder.`);
}
