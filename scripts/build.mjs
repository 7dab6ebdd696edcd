// The build for a package: everything anew, with type declarations.
import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { buildIfStale } from "./build/index.mjs";
import { ROOT } from "./install.mjs";

rmSync(join(ROOT, "dist"), { recursive: true, force: true });
await buildIfStale();
execFileSync("npx", ["tsc", "-p", "tsconfig.types.json"], { cwd: ROOT, stdio: ["ignore", 2, 2] });
