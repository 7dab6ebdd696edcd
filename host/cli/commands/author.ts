import { type Command, InvalidArgumentError } from "commander";
import { shellWord, suggest } from "../../../src/formats/wording.ts";
import { DEFAULT_LIMITS } from "../../../src/limits.ts";
import { packageOptions } from "../../runtimes/index.ts";
import type { Language } from "../author/scaffold.ts";
import type { TrialOptions } from "../author/trial.ts";
import { describeLog } from "../describe.ts";
import {
  artifactFiles,
  type PluginFlags,
  pluginEntries,
  refuseTenant,
  repeatable,
  withExamples,
  withPluginFlags,
} from "../flags.ts";
import { ensureEngine, interruption } from "../open.ts";
import { type Output, styled } from "../output.ts";

const TEMPLATES = ["tool", "evaluator", "reasoner", "executor"];
const LANGUAGES = ["typescript", "python"];

interface TrialFlags extends PluginFlags {
  artifact?: string[];
}

export function addAuthor(program: Command, output: Output): void {
  addNew(program, output);
  addCheck(program, output);
  addDev(program, output);
  addTypes(program, output);
}

function addNew(program: Command, output: Output): void {
  const command = program
    .command("new <dir>")
    .description("make a typed, tested plugin with an example contract")
    .option("--type <type>", TEMPLATES.join(", "), oneOf(TEMPLATES), "tool")
    .option("--language <language>", LANGUAGES.join(" or "), oneOf(LANGUAGES), "typescript")
    .option("--id <id>", "its id (default: from the folder's name)");
  withExamples(command, "new words", "new scorer --type evaluator --id acme.scorer", "new stats --language python");

  command.action(async (dir: string, { type, language, id }: { type: string; language: Language; id?: string }) => {
    const { scaffold } = await import("../author/scaffold.ts");
    const made = scaffold(dir, type, language, id);
    output.result(made, () => {
      output.line(`Made the ${type} `, styled("bold", made.id), ` in ${dir}: ${made.files.join(", ")}`);
      if (made.kept.length > 0) output.line(`Left as they were: ${made.kept.join(", ")}`);
      // Whoever came through npx has no glovebox on their PATH.
      const { npm_lifecycle_event: event, npm_lifecycle_script: script } = process.env;
      const launcher = event === "npx" && script?.includes("glovebox") ? "npx " : "";
      output.line("\nTry it now:", ...made.next.map((line) => `\n  ${launcher}${line}`));
      const [settings, lacks, test] =
        language === "python"
          ? ["pyproject.toml", "the SDK in pytest's pythonpath", "python3 -m pytest"]
          : ["package.json", "glovebox and vitest", "npm install && npm test"];
      const needs = made.kept.includes(settings) ? `, once ${settings} has ${lacks}` : "";
      output.line(`\nRun its tests${needs}:\n  cd ${shellWord(dir)} && ${test}`);
    });
  });
}

function oneOf(names: string[]): (name: string) => string {
  return (name) => {
    if (names.includes(name)) return name;
    throw new InvalidArgumentError(suggest(name, names));
  };
}

function withTrialFlags(command: Command): Command {
  return withPluginFlags(
    command.option("--artifact <name=file>", "a file for the capabilities that take this artifact", repeatable),
  );
}

async function trialOptions(command: Command, flags: TrialFlags, output: Output): Promise<TrialOptions> {
  refuseTenant(command);
  const files = artifactFiles(flags.artifact);
  const entries = pluginEntries(flags);
  const [{ openScratch }] = await Promise.all([import("../author/scratch.ts"), ensureEngine(output)]);
  const signal = interruption();
  const scratch = await openScratch(command.optsWithGlobals().dataDir, flags.python);
  return { scratch, entries, files, signal, onLog: (line) => describeLog(output, line) };
}

function addCheck(program: Command, output: Output): void {
  const command = program.command("check [dir]").description("check a plugin's manifest, bundling, start and examples");
  withExamples(withTrialFlags(command), "check ./words", "check ./stats --artifact table=penguins.csv");

  command.action(async (dir: string = ".", flags: TrialFlags) => {
    const options = await trialOptions(command, flags, output);
    const { examine } = await import("../author/examine.ts");
    const { check, describeCheck } = await import("../author/check.ts");
    const { report, trial } = await check(await examine(dir, options.scratch.packages), options);
    await trial?.close();
    output.result(report, () => describeCheck(output, report));
    if (report.error) process.exitCode = ["INVALID_MANIFEST", "INVALID_PACKAGE"].includes(report.error.code) ? 2 : 1;
  });
}

function addDev(program: Command, output: Output): void {
  const command = program.command("dev [dir]").description("check a plugin on every save, and make the calls you type");
  withExamples(withTrialFlags(command), "dev ./words", "dev ./weather --grant acme.weather=network_access");

  command.action(async (dir: string = ".", flags: TrialFlags) => {
    const options = await trialOptions(command, flags, output);
    const { develop } = await import("../author/dev.ts");
    output.result((await develop(dir, options, output)) ?? {}, () => {});
  });
}

function addTypes(program: Command, output: Output): void {
  const command = program.command("types [dir]").description("write the types of a plugin's inputs from its manifest");
  withExamples(command, "types ./words").action(async (dir: string = ".") => {
    const { openPackage } = await import("../../packages/index.ts");
    const { defaultDataDir } = await import("../../store/layout.ts");
    const { typesFormat, writeTypes } = await import("../author/types.ts");
    const dataDir = command.optsWithGlobals().dataDir ?? defaultDataDir();
    const { manifest } = await openPackage(dir, packageOptions(dataDir, DEFAULT_LIMITS));
    const file = writeTypes(dir, manifest);
    output.result({ file }, () => output.line(`Wrote ${file}. ${typesFormat(manifest).use}`));
  });
}
