import { homedir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import { connect } from "../../mcp/support.ts";
import { folder } from "../../support/files.ts";
import { cli } from "../../support/kernel.ts";

export const SERVERS = join(import.meta.dirname, "servers");
/** A Python with the MCP SDK, which `.ci/run` installs. */
export const CONDA = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "glovebox-ci-mcp");

export const published = (name, script = "dist/index.js") => ["node", join(SERVERS, "node_modules", name, script)];

/** Wraps a server as `s` from the command line, and connects the official client to `glovebox mcp`. */
export async function wrapAndConnect(source, flags, command, env = {}) {
  const dataDir = join(folder(), "data");
  const glovebox = (...words) => cli(["--data-dir", dataDir, ...words], { env });
  expect(await glovebox("wrap", "s", source, ...flags, "--", ...command)).toMatchObject({ status: 0 });
  return { glovebox, ...(await connect([], { dataDir })) };
}
