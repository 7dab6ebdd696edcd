import { GloveboxError } from "../../src/errors.ts";
import type { ArtifactReference, StepFile } from "../../src/formats/contract.ts";
import { listOf, quote } from "../../src/formats/wording.ts";
import type { RunContext } from "./run.ts";

/** A contract's names for artifacts, as ids. Only a sealed call may be given a step's private files. */
export function resolveReferences(
  { setup, book }: RunContext,
  references: Record<string, ArtifactReference>,
  isSealed: boolean,
): Record<string, string> {
  const filesOf = (step: string) => {
    const { outputs = [], hidden = [] } = book.finished.get(step) ?? {};
    return isSealed ? [...outputs, ...hidden] : outputs;
  };
  const idOf = (reference: ArtifactReference): string =>
    "key" in reference ? (setup.artifacts[reference.key] as string) : fileOf(reference, filesOf(reference.step)).id;
  return Object.fromEntries(Object.entries(references).map(([name, reference]) => [name, idOf(reference)]));
}

function fileOf<File extends { name: string }>({ step, file }: StepFile, files: File[]): File {
  const found = files.find(({ name }) => name === file);
  if (found) return found;
  const returned = listOf(files.map(({ name }) => name)) || "no artifacts";
  throw new GloveboxError("ARTIFACT_NOT_FOUND", `Step ${step} returned ${returned}, and not ${quote(file)}.`);
}
