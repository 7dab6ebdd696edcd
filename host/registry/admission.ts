// What no package from outside Glovebox may be, whichever way it comes in.
import { GloveboxError } from "../../src/errors.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { isContainer } from "../packages/container.ts";
import type { PackageSource } from "../packages/index.ts";

/** A snapshot is free of a ZIP's limits, so only the store may hold one. */
export function refuseSnapshot(source: PackageSource): void {
  if (!(source instanceof Uint8Array) || !isContainer("snapshot", source)) return;
  const problem = "The package is not a ZIP, but a file from a Glovebox data folder";
  throw new GloveboxError("INVALID_PACKAGE", `${problem}. Make a ZIP with: glovebox pack DIR`);
}

export function refuseReservedId({ id }: Manifest): void {
  if (!/^glovebox\./i.test(id)) return;
  const problem = `The id ${id} is reserved: ids that start with "glovebox." belong to the built-in plugins`;
  throw new GloveboxError("CONFLICT", `${problem}. Choose another id.`);
}
