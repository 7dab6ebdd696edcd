import type { Capability } from "../../src/formats/manifest.ts";
import { type CheckedResult, compileResult, parseReturned } from "../../src/formats/result.ts";
import { type Checked, compileInputs } from "../../src/formats/schema.ts";
import type { Limits } from "../../src/limits.ts";
import { type CallFacts, headOf } from "../../src/protocol/payloads.ts";
import type { LoadedPlugin } from "./plugin.ts";

/** One capability of one plugin, with its checks. */
export class Route {
  readonly plugin: LoadedPlugin;
  readonly capability: Capability;
  /** Calling it means making an attempt at an evaluation. */
  readonly isEvaluator: boolean;
  readonly takesArtifacts: boolean;
  readonly #limits: Limits;
  #checkInputs: ((inputs: unknown) => Checked) | undefined;
  #checkResult: ((result: unknown) => CheckedResult) | undefined;

  constructor(plugin: LoadedPlugin, capability: Capability, limits: Limits) {
    this.plugin = plugin;
    this.capability = capability;
    this.isEvaluator = plugin.manifest.type === "evaluator" && !capability.generatesTargets;
    this.takesArtifacts = Object.keys(capability.artifactInputs).length > 0;
    this.#limits = limits;
  }

  /** An evaluator's other inputs are fixed by the evaluation, so its caller gives only the id. */
  checkInputs(inputs: unknown): Checked {
    this.#checkInputs ??= compileInputs(
      this.isEvaluator
        ? [{ name: "evaluation_id", type: "string", description: "", required: true }]
        : this.capability.inputSchema,
      "inputs",
      this.#limits.valueBytes,
    );
    return this.#checkInputs(inputs);
  }

  /** All of a call to it but the inputs, as text. */
  head(facts: CallFacts): string {
    return headOf("execute", this.capability.id, facts);
  }

  checkResult(text: string): CheckedResult {
    this.#checkResult ??= compileResult(this.capability, this.#limits);
    return this.#checkResult(parseReturned(text, this.#limits));
  }
}
