// Core test files share a process, since loading the host takes longer than most files' tests do. This runner keeps
// the product's modules from one file to the next, and starts all else afresh.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { TestRunner, vi } from "vitest";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const isTestCode = (id: string) => id.startsWith(`${ROOT}test/`);
const isOurs = (id: string) => id.startsWith("mock:") || (id.startsWith(ROOT) && !id.includes("/node_modules/"));

export default class SharingRunner extends TestRunner {
  #mocksModules = false;

  onCollectStart(file) {
    super.onCollectStart(file);
    // A mock reaches only the modules that are loaded after it, and stays in them.
    this.#mocksModules = /\bvi\.(mock|doMock)\(/.test(readFileSync(file.filepath, "utf8"));
    if (this.#mocksModules) this.#forget(isOurs);
  }

  onAfterRunFiles() {
    super.onAfterRunFiles();
    vi.useRealTimers().unstubAllEnvs().unstubAllGlobals();
    // Support modules add their hooks as they load, so each file has to load them again.
    this.#forget(this.#mocksModules ? isOurs : isTestCode);
  }

  #forget(matches: (id: string) => boolean) {
    const modules = this.moduleRunner.evaluatedModules;
    for (const [id, module] of modules.idToModuleMap) if (matches(id)) modules.invalidateModule(module);
  }
}
