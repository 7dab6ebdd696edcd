import type { Capability } from "../../src/formats/manifest.ts";

/** An executor takes artifacts under any names, beside those that it declares: they are its job's files. */
export function acceptingAll(capability: Capability, names: string[]): Capability {
  const any = names.map((name) => [name, { required: false, description: "" }]);
  return { ...capability, artifactInputs: { ...Object.fromEntries(any), ...capability.artifactInputs } };
}
