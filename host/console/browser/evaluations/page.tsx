import { counted, exact } from "../../../../src/figures.ts";
import { describeBasis } from "../../../../src/values/holdout.ts";
import type { Best, EvaluationDetail, LeaderboardEntry } from "../../../kernel/index.ts";
import { change, type Read } from "../api.ts";
import { capital, short } from "../format.ts";
import { CALM, useAction, useQuery, useRead } from "../hooks.ts";
import { MetricMenu } from "../parts/form.tsx";
import { Card, FactsCard, Page } from "../parts/layout.tsx";
import { Badge, Metrics } from "../parts/marks.tsx";
import { Empty, Failure, Loaded, Notice } from "../parts/states.tsx";
import { type Column, Pager, Table } from "../parts/table.tsx";
import { closing, State } from "./list.tsx";

const end = ({ goal }: Best) => (goal === "max" ? "highest" : "lowest");

export function EvaluationPage({ id }: { id: string }) {
  const { cursor } = useQuery();
  const loading = useRead("evaluation", { id, cursor }, CALM);
  const badge = loading.data && <State {...loading.data} />;
  return (
    <Page title={id} back={["Evaluations", "/evaluations"]} badges={badge}>
      <Loaded from={loading}>
        {(evaluation) => (
          <div class="stack">
            {evaluation.closedAt && !evaluation.isFinal && <Unscored id={id} />}
            <Leaderboard {...evaluation} />
            <About {...evaluation} />
          </div>
        )}
      </Loaded>
    </Page>
  );
}

function Unscored({ id }: { id: string }) {
  const { run, isBusy, problem } = useAction(() => change("scoreFinals", { id }));
  return (
    <>
      <Notice tone="warn">
        <div class="row">
          Attempts have ended, but the final scores are not all in.
          <button type="button" aria-disabled={isBusy} onClick={() => run()}>
            Compute the final scores
          </button>
        </div>
      </Notice>
      <Failure problem={problem} />
    </>
  );
}

function Leaderboard({ items, next, entrants, isFinal, holdout, ranking }: Read<"evaluation">) {
  const { query, cursor, set } = useQuery();
  const names = [...new Set(items.flatMap(({ metrics, final }) => Object.keys({ ...metrics, ...final })))];
  const metric = [query.metric, ranking?.metric, ...names].find((name) => name && names.includes(name)) ?? "";
  const score = (metrics: Record<string, number>, note: string) =>
    Object.hasOwn(metrics, metric) ? (
      <Metrics of={{ [metric]: metrics[metric] as number }} trusted note={capital(note)} />
    ) : (
      <span class="muted">No {metric}</span>
    );
  const feedback = ({ metrics, rows }: LeaderboardEntry) =>
    score(metrics, `feedback, from ${rows === null ? "all rows" : counted(rows, "row")}`);
  const final = ({ final, finalRows: rows = null, error }: LeaderboardEntry) => {
    if (error) return <Badge tone="bad">No final score: {error.pluginCode ?? error.code}</Badge>;
    return final && score(final, describeBasis({ kind: "final", rows, rowsHeldBack: rows ?? 0 }));
  };
  const whole = ({ metrics, rows }: LeaderboardEntry) =>
    score(metrics, describeBasis({ kind: "final", rows, rowsHeldBack: 0 }));
  const scores = holdout === 0 ? { Score: whole } : { Feedback: feedback, ...(isFinal && { Final: final }) };
  const columns: Column<LeaderboardEntry>[] = [
    { name: "Rank", look: "rank", cell: ({ rank }) => exact(rank) },
    {
      name: "User",
      cell: ({ userId, runId }) =>
        userId ? <b>{userId}</b> : <span class="muted">{runId ? `Run ${short(runId)}` : "Operator"}</span>,
    },
    { name: "Attempts", look: "number", cell: ({ attempts }) => exact(attempts) },
    ...Object.entries(scores).map(([name, cell]) => ({ name, cell, look: "long" as const })),
  ];

  const order = ranking && names.includes(ranking.metric) ? `: ${ranking.metric}, ${end(ranking)} first` : "";
  const about = `${counted(entrants, "entrant")}, ranked by ${holdout === 0 || isFinal ? "final score" : "feedback"}${order}.`;
  const menu = (
    <MetricMenu label="Metric to show" {...{ names, metric }} choose={(metric) => set({ metric, cursor })} />
  );
  return (
    <Card title="Leaderboard" about={entrants > 0 && about} actions={menu}>
      {items.length > 0 ? (
        <Table columns={columns} items={items} id={({ userId, runId }) => `${runId} ${userId}`} />
      ) : (
        <Empty icon="podium" title="No scores here">
          A user is listed once one of their attempts has a score.
        </Empty>
      )}
      <Pager next={next} />
    </Card>
  );
}

function About(evaluation: EvaluationDetail) {
  const { evaluator, best, holdout, rows, rowsHeldBack = 0, attempts, maxCalls, per } = evaluation;
  const share = rows ? `${exact(rowsHeldBack)} of ${counted(rows, "row")}` : `${holdout} of the rows`;
  const facts = {
    Evaluator: <code>{evaluator}</code>,
    "What counts": best ? `The attempt with the ${end(best)} ${best.metric}` : "The last attempt with a score",
    "Held back": holdout > 0 ? `${share}, which only the close scores` : "No rows",
    Attempts: `${exact(attempts)} made; ${exact(maxCalls)}${per === "day" ? " a day" : ""} allowed for each user`,
    Scores: `Stored with ${counted(evaluation.significantDigits, "significant digit")}`,
    Close: closing(evaluation),
  };
  return <FactsCard of={facts} />;
}
