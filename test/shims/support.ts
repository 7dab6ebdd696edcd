import { execFile } from "node:child_process";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { jailTest, walls } from "../support/jail.ts";

/** Each runtime, with the kind of test that can run it. */
export const RUNTIMES = [
  ["isolate", test],
  ["worker", jailTest],
] as const;

/** The JSON that the engine's plain Node gives for `expression`, in which `main` is the file's default export. */
export async function inPlainNode(file: string, expression: string) {
  // The interval stands for a live call, during which an unreferenced timer still fires.
  const script = `import main from ${JSON.stringify(pathToFileURL(file))};
    setInterval(() => {}, 1000);
    process.stdout.write("\\n" + JSON.stringify(await (${expression})), () => process.exit());`;
  const { stdout } = await promisify(execFile)(walls.engine.node, ["--input-type=module", "-e", script], {
    env: { TZ: "UTC" },
    maxBuffer: 1 << 26,
  });
  return JSON.parse(stdout.slice(stdout.lastIndexOf("\n")));
}

/** The observations of a call that must succeed. */
export async function observed(call: Promise<{ error?: unknown; observations: unknown }>) {
  const { error, observations } = await call;
  expect(error).toBeUndefined();
  return observations;
}
