import { type Command, Option } from "commander";
import { GloveboxError } from "../../../src/errors.ts";
import { listOf, shellWord } from "../../../src/formats/wording.ts";
import { whoOf } from "../../../src/values/scope.ts";
import { everyAttempt } from "../../kernel/attempt-lists.ts";
import type { AttemptInfo } from "../../kernel/evaluations.ts";
import type { Best } from "../../kernel/index.ts";
import type { AttemptRange } from "../../store/attempts.ts";
import { describeResult } from "../describe.ts";
import { describeAttempts, describeEvaluation, describeLeaderboard, stateOf } from "../describe-evaluations.ts";
import {
  artifactFiles,
  type PluginFlags,
  pluginEntries,
  readInputFlag,
  repeatable,
  splitFlag,
  storeFiles,
  withExamples,
  withPluginFlags,
} from "../flags.ts";
import { hasEngine, interruption, withKernel } from "../open.ts";
import type { Output } from "../output.ts";
import { saveReceipt, withReceiptFlag } from "./receipts.ts";

interface CreateFlags extends PluginFlags {
  evaluator: string;
  target: string[];
  input?: string;
  maxCalls?: number;
  per?: "day";
  significantDigits?: number;
  holdout?: number;
  best?: string;
  closesAt?: string;
}

/** An empty value, as from a variable that is not set, must not be read as 0. */
const number = (text: string): number | string => (/^[\d.]+$/.test(text) ? Number(text) : text);

export function addEvaluations(program: Command, output: Output): void {
  const group = program.command("evaluations").description("score predictions on hidden answers, and rank them");
  withExamples(group, "evaluations list");
  addCreate(group, output);
  addSubmit(group, output);

  const list = withExamples(group.command("list").description("list evaluations"), "evaluations list");
  list.action(() =>
    withKernel(list, output, { engine: false }, async (kernel) => {
      const all = await kernel.evaluations.list();
      const rows = all.map((each) => [each.id, each.evaluator, String(each.holdout), stateOf(each)]);
      output.result(all, () => output.table(["ID", "EVALUATOR", "HOLDOUT", "STATE"], rows));
    }),
  );

  const show = group.command("show <id>").description("show an evaluation's rules, and how much a user can learn");
  withExamples(show, "evaluations show species").action((id: string) =>
    withKernel(show, output, { engine: false }, async (kernel) => {
      const evaluation = await kernel.evaluations.show(id);
      output.result(evaluation, () => describeEvaluation(output, evaluation));
    }),
  );

  const results = group
    .command("results <id>")
    .description("list every attempt")
    .option("--csv", "print CSV")
    .addOption(new Option("--private", "add what the evaluator said, which may quote the targets").conflicts("csv"));
  withExamples(results, "evaluations results species --csv", "evaluations results species --private");
  results.action((id: string, flags: { csv?: boolean; private?: boolean }) =>
    withKernel(results, output, { engine: false }, async (kernel) => {
      const attempts: (AttemptInfo & { detail?: string | null })[] = [];
      const read = (range: AttemptRange) =>
        flags.private ? kernel.inspect.attempts({ evaluationId: id, ...range }) : kernel.evaluations.results(id, range);
      for await (const each of everyAttempt(read)) attempts.push(each);
      output.result(attempts, () => describeAttempts(output, attempts, flags.csv));
    }),
  );

  const boards = {
    leaderboard: "rank each user's counted attempt",
    close: "end attempts for good, and score the held-back rows",
  };
  for (const name of ["leaderboard", "close"] as const) {
    const command = group.command(`${name} <id>`).description(boards[name]).option("--csv", "print CSV");
    withExamples(withPluginFlags(withReceiptFlag(command)), `evaluations ${name} species`);
    command.action(async (id: string, flags: PluginFlags & { csv?: boolean; receipt?: string }) => {
      // A leaderboard runs the evaluator only past `closesAt`, so no engine is set up just to read one.
      const options = { plugins: pluginEntries(flags), engine: name === "close" || (await hasEngine()) };
      await withKernel(command, output, options, async (kernel) => {
        const entries = await kernel.evaluations[name](id);
        if (flags.receipt !== undefined) await saveReceipt(flags.receipt, await kernel.receipts.leaderboard(id));
        const evaluation = await kernel.evaluations.show(id);
        output.result(entries, () => describeLeaderboard(output, evaluation, entries, flags.csv));
      });
    });
  }
}

function addCreate(group: Command, output: Output): void {
  const create = group
    .command("create <id>")
    .description("check hidden answers, and store them with their rules")
    .requiredOption("--evaluator <capability>", "such as eval.classification")
    .requiredOption("--target <name=file>", "a file of hidden answers, such as labels=labels.csv", repeatable)
    .option("--input <json|@file>", "the evaluator's fixed inputs")
    .option("--holdout <share>", "the share of rows that only the close scores (default: 0.5)", number)
    .option("--max-calls <n>", "attempts for each user (default: 10)", number)
    .option("--per <day>", "count attempts afresh each day, in UTC")
    .option("--significant-digits <n>", "round metrics to this many (default: 4)", number)
    .option("--best <metric=min|max>", "count each user's best attempt, and not the last")
    .option("--closes-at <time>", "end attempts then, as in 2030-06-30T23:59:00Z");
  withExamples(
    withPluginFlags(create),
    "evaluations create species --evaluator eval.classification --target labels=labels.csv --best accuracy=max",
  );
  create.action(async (id: string, flags: CreateFlags) => {
    const { evaluator, maxCalls, per, significantDigits, holdout, closesAt } = flags;
    const inputs = await readInputFlag(flags.input);
    const files = flags.target.map((value) => splitFlag("--target", "NAME=FILE", value, 2));
    const targets = files.map(([key, path]) => [key, { path }]);
    const [metric, goal] =
      flags.best === undefined ? [] : splitFlag("--best", "METRIC=min or METRIC=max", flags.best, 2);
    const best = metric === undefined ? undefined : ({ metric, goal } as Best);
    const rules = { maxCalls, per, significantDigits, holdout, best, closesAt };
    await withKernel(create, output, { plugins: pluginEntries(flags) }, async (kernel) => {
      await kernel.evaluations.create({ id, evaluator, inputs, targets: Object.fromEntries(targets), ...rules });
      const evaluation = await kernel.evaluations.show(id);
      output.result(evaluation, () => describeEvaluation(output, evaluation));
    });
  });
}

function addSubmit(group: Command, output: Output): void {
  const submit = group
    .command("submit <id> [file]")
    .description("make an attempt")
    .option("--user <id>", "whose attempt it is")
    .option("--artifact <name=file>", "in place of FILE, where the evaluator takes several", repeatable);
  withExamples(withPluginFlags(submit), "evaluations submit species predictions.csv --user team-1");
  submit.action((id: string, file: string | undefined, flags: PluginFlags & { user?: string; artifact?: string[] }) =>
    withKernel(submit, output, { plugins: pluginEntries(flags) }, async (kernel) => {
      const { evaluator, artifactInputs } = await kernel.evaluations.show(id);
      if (file !== undefined && artifactInputs.length !== 1) {
        const takes = `${evaluator} takes ${listOf(artifactInputs) || "no artifact"}`;
        throw new GloveboxError("INVALID_INPUT", `${takes}. Name each file with --artifact NAME=FILE.`);
      }
      const who = whoOf(flags.user);
      const given = [...(file === undefined ? [] : [`${artifactInputs[0]}=${file}`]), ...(flags.artifact ?? [])];
      const options = {
        ...who,
        artifacts: await storeFiles(kernel.artifacts, artifactFiles(given), who),
        signal: interruption(),
      };
      const result = await kernel.call(evaluator, { evaluation_id: id }, options);
      output.result(result, () => describeResult(output, result));
      if (result.success) return;
      process.exitCode = 1;
      if (result.error?.code === "EVALUATION_FAILED" && !output.isJson) {
        const tenant = output.tenant === undefined ? "" : ` --tenant ${shellWord(output.tenant)}`;
        output.note(`See the cause with: glovebox evaluations results ${shellWord(id)} --private${tenant}`);
      }
    }),
  );
}
