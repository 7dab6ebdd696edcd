// Rewrites the manual's tables of commands, limits, errors and routes from the code.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { installIfStale, ROOT } from "./install.mjs";

installIfStale();
const { importSource } = await import("./source.mjs");
const { generatedPages } = await importSource("scripts/reference.ts");
for (const [page, text] of generatedPages()) writeFileSync(join(ROOT, page), text);
