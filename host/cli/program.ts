import { createRequire } from "node:module";
import { Command } from "commander";
import { addArtifacts } from "./commands/artifacts.ts";
import { addAuthor } from "./commands/author.ts";
import { addBench } from "./commands/bench.ts";
import { addCall } from "./commands/call.ts";
import { addConsole } from "./commands/console.ts";
import { addEngine } from "./commands/engine.ts";
import { addEvaluations } from "./commands/evaluations.ts";
import { addPack } from "./commands/pack.ts";
import { addPlugins } from "./commands/plugins.ts";
import { addReceipts } from "./commands/receipts.ts";
import { addRuns } from "./commands/runs.ts";
import { addScore } from "./commands/score.ts";
import { addSecrets } from "./commands/secrets.ts";
import { addServe, addTokens } from "./commands/serve.ts";
import { addStore } from "./commands/store.ts";
import { addTenants } from "./commands/tenants.ts";
import { addTools } from "./commands/tools.ts";
import { addWrap } from "./commands/wrap.ts";
import { withExamples } from "./flags.ts";
import type { Output } from "./output.ts";

/** In the order of `--help`. Each keeps its heavy code behind `import()`, since every command loads them all. */
const GROUPS = {
  "Give an agent tools:": [addWrap, addTools],
  "Score code and predictions:": [addScore, addEvaluations, addRuns, addReceipts],
  "Host customers' plugins:": [addPlugins, addSecrets, addTenants, addServe, addTokens],
  "Write and call a plugin:": [addAuthor, addCall, addPack, addBench],
  "Set up and look after:": [addEngine, addConsole, addArtifacts, addStore],
};

export function createProgram(output: Output): Command {
  const { version } = createRequire(import.meta.url)("glovebox/package.json");
  const program = new Command("glovebox")
    .description("Run plugins you don't trust on data you can't leak.")
    .option("--json", "print one JSON value on standard output, with every number exact")
    .option("--data-dir <dir>", "the data folder (default: GLOVEBOX_DATA_DIR, or else the user's)")
    .option("--tenant <id>", "act as this tenant")
    .version(version, "-v, --version", "print Glovebox's version")
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError() {} })
    .exitOverride();
  for (const [title, adders] of Object.entries(GROUPS)) {
    program.commandsGroup(title);
    for (const add of adders) add(program, output);
  }
  program.helpCommand(true);
  return withExamples(
    program,
    "wrap files npm:@modelcontextprotocol/server-filesystem@2026.8.31 --read ~/notes",
    "score HumanEval.jsonl.gz samples.jsonl",
    "plugins install words.zip --tenant acme",
    "new words",
  );
}
