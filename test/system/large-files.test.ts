import { describe, expect } from "vitest";
import { MiB } from "../../src/limits.ts";
import { once } from "../permissions/storage-support.ts";
import { RUNTIMES, testIn } from "../support/permissions.ts";

describe.each(RUNTIMES)("files in the %s runtime", (runtime) => {
  testIn(runtime)("larger than the plugin's memory go through streams, and are refused whole", async () => {
    const body = `await ctx.files.write("big", (async function* () {
        for (let n = 0; n < 260; n++) yield new Uint8Array(${MiB}).fill(7);
      })());
      let [size, sum] = [0, 0];
      for await (const chunk of ctx.files.stream("big")) [size, sum] = [size + chunk.length, sum + chunk[9]];
      return [size, sum, await codeOf(ctx.files.read("big"))];`;
    const value = await once(["file_read", "file_write"], body, {
      runtime,
      limits: { memory_mb: 256, timeout_ms: 300_000 },
    });
    expect(value).toEqual([260 * MiB, 260 * 7, "MEMORY_LIMIT"]);
  });
});
