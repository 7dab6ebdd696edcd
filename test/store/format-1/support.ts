// A data folder that Glovebox 0.1.0 wrote, and what is known to be in it. write.mjs shows how each part was made.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { folder } from "../../support/files.ts";
import written from "./written.json" with { type: "json" };

export * from "./inputs.mjs";

/** Plugin id → version → digest. */
export const DIGESTS = written.digests;

/** Ids in Ada's scope. A plugin made `copy` from `table`, and `size` from both. */
export const ARTIFACTS = written.artifacts;

/**
 * Ids. All but `finished` are paused: `paused` with two attempts still to make, `revoked` with a grant that was then
 * taken back, and `grantedAgain` with the same grant, given after that.
 */
export const RUNS = written.runs;

/** The path of a new copy that nothing has opened yet, removed when the test file ends. */
export function unpack() {
  const dir = folder();
  execFileSync("tar", ["-xzf", fileURLToPath(new URL("data.tar.gz", import.meta.url)), "--no-same-owner", "-C", dir]);
  return join(dir, "data");
}
