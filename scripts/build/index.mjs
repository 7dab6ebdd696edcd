import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../install.mjs";

const SOURCES = ["src", "host", "sandbox", "plugins", "scripts/build"];
const STAMP = join(ROOT, "dist", ".built");

function fingerprint() {
  const files = SOURCES.flatMap((dir) => readdirSync(join(ROOT, dir), { recursive: true }).map((f) => join(dir, f)));
  const hash = createHash("sha256");
  for (const file of [...files.sort(), "package-lock.json"]) {
    const { size, mtimeMs } = statSync(join(ROOT, file));
    hash.update(`${file}:${size}:${mtimeMs}\n`);
  }
  return hash.digest("hex");
}

/** Builds `dist/` from the sources, unless none has changed since the last build. */
export async function buildIfStale() {
  const wanted = fingerprint();
  if (existsSync(STAMP) && readFileSync(STAMP, "utf8") === wanted) return;
  const parts = await Promise.all([
    import("./host.mjs"),
    import("./sandbox.mjs"),
    import("./shims.mjs"),
    import("./console.mjs"),
  ]);
  await Promise.all(parts.map((part) => part.build()));
  writeFileSync(STAMP, wanted);
}
