import { test } from "vitest";
import { findWalls } from "../../host/jail/index.ts";

export const walls = await findWalls();

/** A test that needs a jail. Where there can be none, it is named with the reason and skipped; in CI it fails. */
export function jailTest(name: string, body: () => unknown, timeout?: number) {
  test(name, timeout === undefined ? {} : { timeout }, async (context) => {
    if (walls.jail) return void (await body());
    const message = `Could not run "${name}". ${walls.jailProblem}`;
    if (process.env.CI) throw new Error(message);
    // Not through the console, which reporters may hide for a test that did not fail.
    process.stderr.write(`${message}\n`);
    context.skip(walls.jailProblem);
  });
}

/** The `test` for plugins of a runtime: all but an isolate need a jail. */
export const testIn = (runtime: string) => (runtime === "isolate" ? test : jailTest);

export const EVERY_RUNTIME = ["isolate", "worker", "python"];
