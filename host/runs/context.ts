import { GloveboxError } from "../../src/errors.ts";
import type { ArtifactReference } from "../../src/formats/contract.ts";
import { listOf, quote } from "../../src/formats/wording.ts";
import type { Limits } from "../../src/limits.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Calls } from "../calls/calls.ts";
import type { Store } from "../store/index.ts";
import type { Control } from "./control.ts";
import type { RunPlugins } from "./plugins.ts";
import type { RunRecord } from "./record.ts";
import type { StepProgress, StepReport } from "./report.ts";
import type { Setup } from "./setup.ts";

/** What the parts of one driven run share. */
export interface RunContext {
  store: Store;
  limits: Limits;
  calls: Calls;
  scope: Scope;
  setup: Setup;
  plugins: RunPlugins;
  record: RunRecord;
  control: Control;
  listener: { step(step: StepReport): void; progress(progress: StepProgress): void };
}

/** A contract's names for artifacts, as ids. Only a sealed call can do anything with the id of a private one. */
export function resolveReferences(
  { setup, record }: RunContext,
  references: Record<string, ArtifactReference>,
): Record<string, string> {
  const idOf = (reference: ArtifactReference): string => {
    if ("key" in reference) return setup.artifacts[reference.key] as string;
    const { step, file } = reference;
    const { outputs = [], hidden = [] } = record.finished.get(step) ?? {};
    const found = [...outputs, ...hidden].find(({ name }) => name === file);
    if (found) return found.id;
    const returned = listOf(outputs.map(({ name }) => name)) || "no artifacts";
    throw new GloveboxError("ARTIFACT_NOT_FOUND", `Step ${step} returned ${returned}, and not ${quote(file)}.`);
  };
  return Object.fromEntries(Object.entries(references).map(([name, reference]) => [name, idOf(reference)]));
}
