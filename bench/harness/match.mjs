// Runs one row, and judges its goals.
import { Entrant } from "./entrant.mjs";
import { sum } from "./processes.mjs";
import { percentile } from "./timing.mjs";

export async function runRow(row, { rounds, roundMs, isQuick, only }) {
  const entrants = Object.entries(row.entrants)
    .filter(([name]) => !only || only(name, row))
    .map(([name, task]) => new Entrant(name, { ...row.task, ...task, isQuick }));
  const killAll = () => {
    for (const entrant of entrants) entrant.kill();
  };
  process.prependListener("exit", killAll);
  const forMs = roundMs * (row.length ?? 1);
  try {
    await Promise.all(entrants.map((entrant) => entrant.ask("open", entrant.task)));
    for (const entrant of entrants) entrant.setting = await entrant.ask("choose");
    for (let round = row.isCold ? 0 : isQuick ? 1 : (row.warmRounds ?? 1); round > 0; round--) {
      for (const entrant of entrants) await entrant.ask("round", forMs);
    }
    for (let round = 0; round < Math.min(rounds, row.rounds ?? rounds); round++) {
      // Each round starts with another entrant, so that no one always has the same place.
      for (const at of entrants.keys()) await entrants[(at + round) % entrants.length].play(forMs);
    }
  } finally {
    await Promise.all(entrants.map((entrant) => entrant.close()));
    process.off("exit", killAll);
  }
  const results = entrants.map(summarise);
  const goals = (row.goals ?? []).map((goal) => judge(goal, results));
  return { name: row.name, title: row.title, unit: row.unit, results, goals };
}

function summarise({ name, rounds, error, setting, isRestless }) {
  if (error) return { name, error };
  const values = rounds.map((round) => round.value);
  const samples = rounds.flatMap((round) => round.samples ?? []);
  const calls = sum(rounds.map((round) => round.calls ?? 0));
  const median = percentile(values, 0.5);
  return {
    name,
    setting,
    median,
    p99_ms: percentile(samples, 0.99),
    spread: values.length > 1 ? (Math.max(...values) - Math.min(...values)) / Math.abs(median) : undefined,
    cpu_ms: calls > 0 ? sum(rounds.map((round) => round.cpuMs)) / calls : undefined,
    calls,
    rounds: values,
    restless: isRestless,
  };
}

/** A goal whose entrant failed or did not run has no value, and does not hold. */
export function judge(goal, results) {
  const { of = "glovebox", against, field = "median", isSpeed, isFloor, isDifference, must, aim } = goal;
  const [own, other] = [of, against].map((name) => results.find((result) => result.name === name)?.[field]);
  const value = against === undefined ? own : isDifference ? own - other : isSpeed ? other / own : own / other;
  const meets = (bound) => Number.isFinite(value) && (isFloor ? value >= bound : value <= bound);
  return {
    ...{ title: goal.title, of, against, bound: isFloor ? "at least" : "at most", must, aim },
    ...(isDifference && { is_difference: true }),
    value: Number.isFinite(value) ? value : null,
    holds: meets(must),
    aim_holds: aim === undefined ? undefined : meets(aim),
  };
}
