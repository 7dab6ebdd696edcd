import type { Command } from "commander";
import { mark } from "../describe.ts";
import { withExamples } from "../flags.ts";
import { withKernel } from "../open.ts";
import type { Output } from "../output.ts";

export function addStore(program: Command, output: Output): void {
  const verify = withExamples(program.command("verify").description("check every hash and the event chain"), "verify");
  verify.action(() =>
    withKernel(verify, output, { engine: false }, async (kernel) => {
      const { ok, problems } = await kernel.verify();
      const error = { code: "ARTIFACT_CORRUPT", message: `The store has problems: ${problems.length} found.` };
      output.result({ ok, problems, ...(!ok && { error }) }, () => {
        for (const line of ok ? ["Every hash and the event chain are sound."] : problems)
          output.line(mark(ok), ` ${line}`);
      });
      if (!ok) process.exitCode = 1;
    }),
  );
}
