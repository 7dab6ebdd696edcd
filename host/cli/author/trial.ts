import { errorInfo, GloveboxError } from "../../../src/errors.ts";
import type { Capability, Manifest } from "../../../src/formats/manifest.ts";
import { suggest } from "../../../src/formats/wording.ts";
import type { CallResult, LogLine } from "../../../src/values/result.ts";
import { scopeOf } from "../../../src/values/scope.ts";
import { Artifacts } from "../../kernel/artifacts.ts";
import { Core } from "../../kernel/core.ts";
import type { PluginEntry } from "../../registry/entries.ts";
import type { LoadedPlugin } from "../../registry/plugin.ts";
import { storeFiles } from "../flags.ts";
import type { Examined } from "./examine.ts";
import { type Problem, placeInStack } from "./problems.ts";
import type { Scratch } from "./scratch.ts";

export interface TrialOptions {
  scratch: Scratch;
  /** What the flags load and grant. */
  entries: PluginEntry[];
  /** An artifact input's name, and the file for it. */
  files: string[][];
  signal: AbortSignal;
  onLog(line: LogLine): void;
}

export type ExampleOutcome = { capability: string } & (
  | { status: "skipped"; reason: string }
  | { status: "passed" | "failed"; result: CallResult }
);

/** One version of a plugin, in the real sandbox, with only the authority that the flags give. */
export class Trial {
  readonly manifest: Manifest;
  readonly #examined: Examined;
  readonly #core: Core;
  readonly #options: TrialOptions;
  #artifacts: Record<string, string> = {};

  /** Gives the problem instead, if the plugin does not start. */
  static async start(examined: Examined, manifest: Manifest, options: TrialOptions): Promise<Trial | Problem> {
    const { scratch, entries, files, signal, onLog } = options;
    const core = await Core.open({ ...scratch.kernel, plugins: [examined.path, ...entries] });
    try {
      await core.store.closeFiles(await scratch.closed());
      core.hooks.add("plugin.log", onLog, 0);
      // The application that would handle these is not here.
      for (const event of manifest.requiredHooks) core.hooks.add(event, () => {}, 0);
      for (const [name = ""] of files) refuseUnknownArtifact(name, manifest);
      const trial = new Trial(examined, manifest, core, options);
      trial.#artifacts = await storeFiles(new Artifacts(core), files);
      await core.calls.invoker.start(core.registry.plugin(manifest.id) as LoadedPlugin, scopeOf(), signal);
      return trial;
    } catch (error) {
      await core.close();
      const { code, message } = errorInfo(error);
      if (code !== "LOAD_FAILED") throw error;
      const place = placeInStack(message, examined.path) ?? examined.placeOf(["entrypoint"]);
      return { stage: "start", code, ...place, message };
    }
  }

  private constructor(examined: Examined, manifest: Manifest, core: Core, options: TrialOptions) {
    this.manifest = manifest;
    this.#examined = examined;
    this.#core = core;
    this.#options = options;
  }

  /** With the files that the capability takes, and by default its example. */
  async call(name: string, inputs?: Record<string, unknown>): Promise<CallResult> {
    const { calls, registry } = this.#core;
    const route = registry.names.route(name);
    const capability = route?.capability;
    const given = Object.entries(this.#artifacts).filter(([key]) =>
      Object.hasOwn(capability?.artifactInputs ?? {}, key),
    );
    const options = { artifacts: Object.fromEntries(given), signal: this.#options.signal };
    const result = await calls.call(registry, name, inputs ?? capability?.example, options);
    // As if a success had followed. A tripped plugin would hide the faults of the calls that come after.
    route?.plugin.health.record(scopeOf().fairnessKey, undefined, performance.now());
    return result;
  }

  async runExamples(): Promise<{ examples: ExampleOutcome[]; problems: Problem[] }> {
    const examples: ExampleOutcome[] = [];
    const problems: Problem[] = [];
    for (const [index, capability] of this.manifest.capabilities.entries()) {
      const outcome = await this.#runExample(capability);
      examples.push(outcome);
      const error = outcome.status === "failed" && outcome.result.error;
      if (!error) continue;
      const { path, placeOf } = this.#examined;
      const place = placeInStack(error.stack, path) ?? placeOf(["capabilities", index, "example"]);
      problems.push({ stage: "example", capability: capability.id, ...place, ...error });
    }
    return { examples, problems };
  }

  close(): Promise<void> {
    return this.#core.close();
  }

  async #runExample(capability: Capability): Promise<ExampleOutcome> {
    const { id } = capability;
    const obstacle = this.#obstacle(capability);
    if (obstacle) return { capability: id, status: "skipped", reason: obstacle };
    const result = await this.call(id);
    const lack = this.#lack(result);
    if (lack) return { capability: id, status: "skipped", reason: lack };
    return { capability: id, status: result.success ? "passed" : "failed", result };
  }

  #obstacle({ example, artifactInputs, generatesTargets }: Capability): string | undefined {
    if (this.manifest.type === "evaluator" || generatesTargets) return "it needs hidden answers, so run a contract";
    if (!example) return "it has no example";
    const missing = Object.entries(artifactInputs).filter(
      ([key, { required }]) => required && !Object.hasOwn(this.#artifacts, key),
    );
    return missing.length > 0 ? `it needs ${missing.map(([key]) => `--artifact ${key}=FILE`).join(" ")}` : undefined;
  }

  /** What only an operator can give is no fault of the plugin's. */
  #lack({ error }: CallResult): string | undefined {
    if (error?.code !== "PERMISSION_DENIED") return undefined;
    const { id } = this.manifest;
    const [, permission] = /(\w+) is declared but not granted\./.exec(error.message) ?? [];
    const [, secret] = /its secret (\S+) is not set\./.exec(error.message) ?? [];
    if (permission) return `it needs --grant ${id}=${permission}`;
    return secret && `it needs --secret ${id}=${secret}=ENV_VAR`;
  }
}

function refuseUnknownArtifact(name: string, { id, capabilities }: Manifest): void {
  const known = [...new Set(capabilities.flatMap(({ artifactInputs }) => Object.keys(artifactInputs)))];
  if (known.includes(name)) return;
  throw new GloveboxError(
    "INVALID_INPUT",
    `No capability of ${id} takes the artifact ${name}. ${suggest(name, known)}`,
  );
}
