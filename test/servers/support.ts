import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { folder } from "../support/files.ts";
import { open } from "../support/kernel.ts";

export const SCRIPT = readFileSync(new URL("server.mjs", import.meta.url), "utf8");
export const COMMAND = ["node", "server.mjs"];

export const serverFolder = (more = {}) => folder({ "server.mjs": SCRIPT, ...more });

/** A kernel with the scripted server as `s`. `run` gives what the code returned, or else the call's error. */
export async function wrapped(options = {}, { dir = serverFolder(), dataDir = join(folder(), "data"), ...more } = {}) {
  const kernel = await open({ dataDir, ...more });
  const outcome = await kernel.plugins.wrap("s", dir, { args: COMMAND, ...options });
  const call = (code, who) => kernel.call("s.run", { code }, who);
  const run = async (code, who) => {
    const { error, observations } = await call(code, who);
    return error ?? JSON.parse(observations.text);
  };
  return { kernel, dir, dataDir, outcome, call, run };
}

export const STATE_IS_GONE = { code: "UNAVAILABLE", message: expect.stringContaining("state in memory is gone") };
