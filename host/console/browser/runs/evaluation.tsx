import { useState } from "preact/hooks";
import { describeBasis } from "../../../../src/values/holdout.ts";
import type { Read } from "../api.ts";
import { count, pageOf } from "../format.ts";
import { useRead } from "../hooks.ts";
import { Icon } from "../parts/icon.tsx";
import { Card, Scroller } from "../parts/layout.tsx";
import { Metrics, Private, Time } from "../parts/marks.tsx";
import { Loaded } from "../parts/states.tsx";
import { Plot } from "./plot.tsx";

type Run = Read<"run">;

export function Evaluation({ run, evaluation }: { run: Run; evaluation: Run["evaluations"][number] }) {
  const { id, evaluator, attempts, maxCalls, best, step, metrics, basis } = evaluation;
  const criteria = run.acceptance.filter((criterion) => criterion.evaluation === id);
  const names = [...new Set(attempts.flatMap((attempt) => Object.keys(attempt.metrics)))];
  const [chosen, setChosen] = useState<string>();
  const [isOpen, setOpen] = useState(false);
  const metric = chosen ?? best?.metric ?? criteria[0]?.metric ?? names[0];
  const bounds = criteria.filter((each) => each.metric === metric).flatMap(({ min, max }) => [min ?? [], max ?? []]);
  const hasPlot = metric !== undefined && names.length > 0 && attempts.length > 1;
  const plotted = attempts.find(({ status }) => status === "succeeded")?.basis;

  const menu = hasPlot && names.length > 1 && (
    <select aria-label="Metric to plot" value={metric} onChange={(event) => setChosen(event.currentTarget.value)}>
      {names.map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
  const about = `Marked by ${evaluator}. ${count(attempts.length)} of ${count(maxCalls)} attempts spent.`;
  return (
    <Card title={`Evaluation ${id}`} about={about} actions={menu}>
      <div class="body stack">
        {hasPlot && (
          <Plot metric={metric} scores={attempts.map((each) => each.metrics[metric] ?? null)} bounds={bounds.flat()} />
        )}
        {hasPlot && plotted && <small>Each point's score is {describeBasis(plotted)}.</small>}
        {step === null ? (
          <p class="muted">No attempt has given a score that counts.</p>
        ) : (
          <div class="stack close">
            <Metrics of={metrics} trusted bases={[basis]} />
            <p class="muted">
              The {best ? "best" : "last"} attempt counts: the step {step}.{" "}
              {evaluation.resultId && (
                <a href={pageOf("artifacts", evaluation.resultId)}>See where this score came from</a>
              )}
            </p>
          </div>
        )}
        {attempts.some(({ status }) => status === "failed") && (
          <div class="row">
            <button type="button" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
              <Icon name="lock" />
              Why attempts failed
            </button>
            <small>The evaluator's own words are private, and may quote the targets.</small>
          </div>
        )}
        {isOpen && <Said runId={run.runId} evaluationId={id} />}
      </div>
    </Card>
  );
}

function Said(query: { runId: string; evaluationId: string }) {
  return (
    <Loaded from={useRead("failedAttempts", query)}>
      {(attempts) =>
        attempts.map(({ id, time, detail }) => (
          <div key={id} class="stack close">
            <p>
              <Private /> <Time at={time} />
            </p>
            <Scroller label="What the evaluator said" look="code">
              <pre>{detail ?? "It said nothing."}</pre>
            </Scroller>
          </div>
        ))
      }
    </Loaded>
  );
}
