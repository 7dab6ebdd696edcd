// The build for a package, with type declarations.
import { execFileSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("..", import.meta.url));

// npm also runs this for a copy that a project links to, as a new plugin does. An installed copy has no sources and
// is built already, and a clone's dist/ may be in use.
if (existsSync(join(ROOT, "host"))) {
  const isLinked = ["install", "ci"].includes(process.env.npm_command);
  if (!isLinked) rmSync(join(ROOT, "dist"), { recursive: true, force: true });
  const { buildIfStale } = await import("./build/index.mjs");
  await buildIfStale();
  execFileSync("npx", ["tsc", "-p", "tsconfig.types.json"], { cwd: ROOT, stdio: ["ignore", 2, 2] });
}
