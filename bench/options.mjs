import { globSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { CALLS } from "./rows/calls.mjs";
import { COSTS } from "./rows/costs.mjs";

const ROWS = [...CALLS, ...COSTS];
/** Benchmarks that stand alone, and print their own figures. */
const SCRIPTS = globSync(
  ["python/python.mjs", "score/score.mjs", "select/run.mjs", "steps/steps.mjs", "tenants/tenants.mjs"],
  {
    cwd: import.meta.dirname,
  },
).sort();

const HELP = `Usage: npm run bench -- [ROW]… [options]

  --goals       run only the entrants that a goal names
  --rounds N    rounds for each row (default 5)
  --round-ms N  the length of one entrant's turn (default 120)
  --quick       one short round on small data: it checks the answers, and judges no goal
  --check       exit with 1 unless every Must holds
  --json        print the report as JSON
  --out DIR     where results.json and chart.svg go (default bench/results)
  --write-docs  put the results of a whole run into docs/performance.md

Rows:
${ROWS.map(({ name, title }) => `  ${name.padEnd(21)}${title}`).join("\n")}
${SCRIPTS.map((file) => `  ${dirname(file).padEnd(21)}bench/${file}`).join("\n")}`;

const flag = { type: "boolean", default: false };
const text = { type: "string" };
const FLAGS = { goals: flag, quick: flag, check: flag, json: flag, help: flag, "write-docs": flag };

function count(name, given, otherwise) {
  if (given === undefined) return otherwise;
  if (/^[1-9]\d*$/.test(given)) return Number(given);
  throw new Error(`--${name} takes a whole number above 0.`);
}

function parse() {
  const options = { ...FLAGS, rounds: text, "round-ms": text, out: text };
  const { values, positionals: names } = parseArgs({ options, allowPositionals: true });
  if (values.help) {
    console.log(HELP);
    process.exit();
  }
  const unknown = names.find((name) => !SCRIPTS.map(dirname).includes(name) && !ROWS.some((row) => row.name === name));
  if (unknown) throw new Error(`There is no row ${unknown}. See them with --help.`);
  if (values["write-docs"] && (names.length > 0 || values.quick || values.goals)) {
    throw new Error("--write-docs takes a whole run, with no row names, --quick or --goals.");
  }
  if (values.check && values.quick) throw new Error("--quick judges no goal, so it cannot go with --check.");
  if (process.platform !== "linux") throw new Error("The benchmark reads CPU time and memory from Linux's /proc.");
  const isNamed = (name, { goals }) => goals.some(({ of = "glovebox", against }) => [of, against].includes(name));
  return {
    rows: ROWS.filter((row) => (names.length > 0 ? names.includes(row.name) : !values.goals || row.goals.length > 0)),
    scripts: SCRIPTS.filter((file) =>
      names.length > 0 ? names.includes(dirname(file)) : !values.quick && !values.goals,
    ),
    only: (name, row) => !values.goals || row.goals.length === 0 || isNamed(name, row),
    rounds: count("rounds", values.rounds, values.quick ? 1 : 5),
    roundMs: count("round-ms", values["round-ms"], values.quick ? 10 : 120),
    out: values.out ?? join(import.meta.dirname, "results"),
    ...{ isQuick: values.quick, isJson: values.json, checks: values.check, writesDocs: values["write-docs"] },
  };
}

export function readOptions() {
  try {
    return parse();
  } catch (error) {
    console.error(error.message);
    return process.exit(2);
  }
}
