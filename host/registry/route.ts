import type { Capability } from "../../src/formats/manifest.ts";
import { type CheckedResult, compileResult } from "../../src/formats/result.ts";
import { type Checked, compileInputs } from "../../src/formats/schema.ts";
import type { Limits } from "../../src/limits.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { LoadedPlugin } from "./plugin.ts";

/** What calling a capability means. The last two see private data, and so run as sealed calls. */
export type CallKind = "plain" | "job" | "evaluation" | "generation";

const KIND_OF_TYPE: Record<string, CallKind> = { evaluator: "evaluation", executor: "job" };

/** One capability of one plugin, with its checks. */
export class Route {
  readonly plugin: LoadedPlugin;
  readonly capability: Capability;
  readonly kind: CallKind;
  readonly takesArtifacts: boolean;
  readonly #limits: Limits;
  #checkInputs: ((inputs: unknown) => Checked) | undefined;
  #checkResult: ((result: unknown) => CheckedResult) | undefined;

  constructor(plugin: LoadedPlugin, capability: Capability, limits: Limits) {
    this.plugin = plugin;
    this.capability = capability;
    this.kind = capability.generatesTargets ? "generation" : (KIND_OF_TYPE[plugin.manifest.type] ?? "plain");
    this.takesArtifacts = Object.keys(capability.artifactInputs).length > 0;
    this.#limits = limits;
  }

  /** An evaluator's other inputs are fixed by the evaluation, so its caller gives only the id. */
  checkInputs(inputs: unknown): Checked {
    this.#checkInputs ??= compileInputs(
      this.kind === "evaluation"
        ? [{ name: "evaluation_id", type: "string", description: "", required: true }]
        : this.capability.inputSchema,
      "inputs",
      this.#limits.valueBytes,
    );
    return this.#checkInputs(inputs);
  }

  /** What a hook or a report may show. A seed gives away the answers that are made from it. */
  shownInputs(inputs: JsonObject): JsonObject {
    return this.kind === "generation" ? {} : inputs;
  }

  /** The capability, as it takes artifacts of these names. A job takes any: they are its files. */
  accepting(names: string[]): Capability {
    const { kind, capability } = this;
    if (kind !== "job") return capability;
    const any = Object.fromEntries(names.map((name) => [name, { required: false, description: "" }]));
    return { ...capability, artifactInputs: { ...any, ...capability.artifactInputs } };
  }

  checkResult(returned: unknown): CheckedResult {
    this.#checkResult ??= compileResult(this.capability, this.#limits);
    return this.#checkResult(returned);
  }
}
