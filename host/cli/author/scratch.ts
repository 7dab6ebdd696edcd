import { existsSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { configuredPython } from "../../../src/formats/config.ts";
import { resolveLimits } from "../../../src/formats/limits.ts";
import type { LlmOptions } from "../../../src/formats/llm.ts";
import type { Limits } from "../../../src/limits.ts";
import { readConfig } from "../../kernel/core.ts";
import { closedBy } from "../../kernel/scratch.ts";
import type { PackageOptions } from "../../packages/index.ts";
import { packageOptions } from "../../runtimes/index.ts";
import { defaultDataDir } from "../../store/layout.ts";

export interface Scratch {
  kernel: { dataDir: string; limits: Limits; llm?: LlmOptions; python?: string };
  /** For bundling. It names the user's own data folder, which the bundler then keeps out of. */
  packages: PackageOptions;
  /** The real paths that the user's own kernel would close to a plugin, as of now. */
  closed(): Promise<string[]>;
}

/** A data folder that ends with the command. It has the user's `config.yaml`, and opens nothing that theirs closes. */
export async function openScratch(usersDataDir = defaultDataDir(), python?: string): Promise<Scratch> {
  const config = await readConfig(usersDataDir);
  const dataDir = mkdtempSync(join(tmpdir(), "glovebox-"));
  process.once("exit", () => rmSync(dataDir, { recursive: true, force: true }));
  const limits = resolveLimits(config.limits);
  const hasOwn = existsSync(usersDataDir);
  // One cache, so that the kernel does not bundle again what has just been examined.
  if (hasOwn) symlinkSync(resolve(usersDataDir, "bundles"), join(dataDir, "bundles"));
  return {
    kernel: { dataDir, limits, llm: config.llm, python: python ?? configuredPython(config, resolve(usersDataDir)) },
    packages: packageOptions(hasOwn ? usersDataDir : dataDir, limits),
    closed: () => closedBy(usersDataDir),
  };
}
