import type { Command } from "commander";
import { formatBytes } from "../../../src/limits.ts";
import { mark } from "../describe.ts";
import { withExamples } from "../flags.ts";
import { withKernel } from "../open.ts";
import type { Output } from "../output.ts";

export function addStore(program: Command, output: Output): void {
  const verify = withExamples(program.command("verify").description("check every hash and the event chain"), "verify");
  verify.action(() =>
    withKernel(verify, output, { engine: false }, async (kernel) => {
      // Read first, so that the check covers the chain up to there.
      const head = await kernel.inspect.head();
      const { ok, problems } = await kernel.verify();
      const error = { code: "ARTIFACT_CORRUPT", message: `The store has problems: ${problems.length} found.` };
      output.result({ ok, problems, head, ...(!ok && { error }) }, () => {
        for (const line of ok ? ["Every hash and the event chain are sound."] : problems)
          output.line(mark(ok), ` ${line}`);
        output.line(`The head of the chain is event ${head.seq}: ${head.hash}`);
      });
      if (!ok) process.exitCode = 1;
    }),
  );

  const prune = program
    .command("prune")
    .description("erase old runs, artifacts, workspaces and call logs")
    .requiredOption("--older-than <age>", "such as 12h, 30d or 1y");
  withExamples(prune, "prune --older-than 30d").action(({ olderThan }: { olderThan: string }) =>
    withKernel(prune, output, { engine: false }, async (kernel) => {
      const pruned = await kernel.prune({ olderThan });
      const { runs, artifacts, bytes } = pruned;
      output.result(pruned, () =>
        output.line(`Runs erased: ${runs}. Artifacts: ${artifacts}. Freed: ${formatBytes(bytes)}.`),
      );
    }),
  );

  const forget = program
    .command("forget")
    .description("erase all that is kept of a user")
    .argument("<user>", "the user's id");
  withExamples(forget, "forget u1").action((userId: string) =>
    withKernel(forget, output, { engine: false }, async (kernel) => {
      await kernel.forget({ userId });
      output.result({ forgotten: userId }, () => output.line(`Nothing is kept of ${userId}.`));
    }),
  );
}
