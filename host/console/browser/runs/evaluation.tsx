import { useState } from "preact/hooks";
import { counted, exact } from "../../../../src/figures.ts";
import { describeBasis } from "../../../../src/values/holdout.ts";
import { cut } from "../../../../src/values/text.ts";
import type { Read } from "../api.ts";
import { pageOf } from "../format.ts";
import { useRead } from "../hooks.ts";
import { MetricMenu } from "../parts/form.tsx";
import { Icon } from "../parts/icon.tsx";
import { Card, Scroller } from "../parts/layout.tsx";
import { Metrics, Private, Time } from "../parts/marks.tsx";
import { Loaded } from "../parts/states.tsx";
import { Plot } from "./plot.tsx";

type Run = Read<"run">;

/** Of one input beside the plot. Its step shows the rest. */
const INPUT_BYTES = 200;

export function Evaluation({ run, evaluation }: { run: Run; evaluation: Run["evaluations"][number] }) {
  const { id, evaluator, attempts, maxCalls, best, step, metrics, basis, resultId } = evaluation;
  const criteria = run.acceptance.filter((criterion) => criterion.evaluation === id);
  const names = [...new Set(attempts.flatMap((attempt) => Object.keys(attempt.metrics)))];
  const [chosen, setChosen] = useState<string>();
  const [isOpen, setOpen] = useState(false);
  const metric = chosen ?? best?.metric ?? criteria[0]?.metric ?? names[0];
  const bounds = criteria.filter((each) => each.metric === metric).flatMap(({ min, max }) => [min ?? [], max ?? []]);
  const hasPlot = metric !== undefined && names.length > 0 && attempts.length > 1;
  const at = attempts.findIndex(({ artifactId }) => resultId !== undefined && artifactId === resultId);
  const marked = at < 0 ? undefined : { at, label: best ? `Best ${best.metric}` : "Counts" };
  const plotted = attempts.find(({ status }) => status === "succeeded")?.basis;

  const menu = hasPlot && <MetricMenu label="Metric to plot" {...{ names, metric }} choose={setChosen} />;
  const about = `Marked by ${evaluator}. ${exact(attempts.length)} of ${counted(maxCalls, "attempt")} spent.`;
  return (
    <Card title={`Evaluation ${id}`} about={about} actions={menu}>
      <div class="body stack">
        {hasPlot && (
          <Plot
            metric={metric}
            scores={attempts.map((each) => each.metrics[metric] ?? null)}
            bounds={bounds.flat()}
            marked={marked}
          />
        )}
        {hasPlot && plotted && <small>Each point's score is {describeBasis(plotted)}.</small>}
        {step === null ? (
          <p class="muted">No attempt has given a score that counts.</p>
        ) : (
          <div class="stack close">
            <h3>
              {marked ? `Attempt ${exact(at + 1)}` : "One attempt"} counts, as the {best ? "best" : "last"} (step {step}
              )
            </h3>
            <Metrics of={metrics} trusted bases={[basis]} />
            {resultId && (
              <>
                <Origin runId={run.runId} resultId={resultId} />
                <p>
                  <a href={pageOf("artifacts", resultId)}>See where this score came from</a>
                </p>
              </>
            )}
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

/** The inputs that gave a score. */
function Origin(query: { runId: string; resultId: string }) {
  return (
    <Loaded from={useRead("origin", query)}>
      {({ steps, more }) => (
        <>
          {steps.map(({ id, capability, inputs, candidate }) => (
            <p key={id} class="origin row">
              <span class="muted">
                From step {id}, <code>{capability}</code>
                {Object.keys(inputs).length > 0 && ", with"}
              </span>
              {Object.entries(inputs).map(([name, value]) => (
                <code key={name} class="input">
                  {name}: {cut(JSON.stringify(value), INPUT_BYTES)}
                </code>
              ))}
              {candidate && <a href={pageOf("artifacts", candidate)}>Its code</a>}
            </p>
          ))}
          {more > 0 && <small>And from {counted(more, "more step")}.</small>}
        </>
      )}
    </Loaded>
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
