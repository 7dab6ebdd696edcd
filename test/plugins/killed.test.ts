import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ROOT } from "../support/files.ts";
import { open } from "../support/kernel.ts";
import { answer, ID, release, serve } from "./support.ts";

const TEMPLATE = release("1.0.0", { permissions: ["user_data_access"], api: ["read"] }, 'await ctx.api("read", {});');

/** Updates the plugin again and again, and prints how long each update took. */
const UPDATER = `
  import { Kernel } from "glovebox";
  const [dataDir, template, minor] = process.argv.slice(1);
  const { plugins } = await Kernel.open({ dataDir });
  for (let patch = 0; ; patch++) {
    const startedAt = Date.now();
    await plugins.install(JSON.parse(template.replaceAll("1.0.0", \`1.\${minor}.\${patch}\`)));
    await plugins.enable("${ID}", { keepAuthority: true });
    console.log(String(Date.now() - startedAt));
  }`;

test("an updater that is killed at any moment leaves the old version or the new, never a mix", async () => {
  const kernel = await open({ api: { read: () => 1 } });
  await serve(kernel, TEMPLATE);
  await kernel.plugins.grant(ID, "user_data_access");
  for (const [round, percent] of fc.sample(fc.nat(100), { seed: 5, numRuns: 8, unbiased: true }).entries()) {
    const args = ["--input-type=module", "-e", UPDATER, kernel.dataDir, JSON.stringify(TEMPLATE), String(round + 1)];
    const child = spawn(process.execPath, args, { cwd: ROOT, stdio: ["ignore", "pipe", "inherit"] });
    const ended = once(child, "exit");
    try {
      const [tookMs] = await Promise.race([once(child.stdout, "data"), ended]);
      await sleep((Number.parseInt(tookMs, 10) * percent) / 100);
    } finally {
      child.kill("SIGKILL");
    }
    expect(await ended).toEqual([null, "SIGKILL"]);

    // The answer needs the code, its record and the passed grant to agree.
    const { version, pendingVersion } = await kernel.plugins.show(ID);
    expect([version.split(".")[1], await answer(kernel)]).toEqual([String(round + 1), version]);
    if (pendingVersion) {
      await kernel.plugins.enable(ID, { keepAuthority: true });
      expect(await answer(kernel)).toBe(pendingVersion);
    }
    expect(await kernel.verify()).toEqual({ ok: true, problems: [] });
  }
}, 240_000);
