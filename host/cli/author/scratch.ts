import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseConfig } from "../../../src/formats/config.ts";
import { resolveLimits } from "../../../src/formats/limits.ts";
import type { LlmOptions } from "../../../src/formats/llm.ts";
import { DEFAULT_LIMITS, type Limits } from "../../../src/limits.ts";
import { readDocument } from "../../store/documents.ts";
import { defaultDataDir } from "../../store/layout.ts";

export interface Scratch {
  dataDir: string;
  limits: Limits;
  llm?: LlmOptions;
}

/** A data folder that ends with the command. Of the user's own, only `config.yaml` is read. */
export async function openScratch(usersDataDir = defaultDataDir()): Promise<Scratch> {
  const file = join(usersDataDir, "config.yaml");
  const config = existsSync(file) ? parseConfig(await readDocument(file, "INVALID_INPUT", DEFAULT_LIMITS), file) : {};
  const dataDir = mkdtempSync(join(tmpdir(), "glovebox-"));
  process.once("exit", () => rmSync(dataDir, { recursive: true, force: true }));
  return { dataDir, limits: resolveLimits(config.limits), llm: config.llm };
}
