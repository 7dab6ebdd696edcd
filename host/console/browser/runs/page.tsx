import type { RunOverview, Verdict } from "../../../kernel/index.ts";
import type { Read } from "../api.ts";
import { address, short } from "../format.ts";
import { CALM, LIVE, useRead } from "../hooks.ts";
import { Spent } from "../parts/figures.tsx";
import { Card, FactsCard, Page } from "../parts/layout.tsx";
import { Badge, Hash, Metrics, Status, Time } from "../parts/marks.tsx";
import { Failure, Loaded } from "../parts/states.tsx";
import { Controls } from "./controls.tsx";
import { Evaluation } from "./evaluation.tsx";
import { lasted } from "./list.tsx";
import { Steps } from "./steps.tsx";

export function RunPage({ id }: { id: string }) {
  const loading = useRead("run", { id }, ({ status }) => (status === "running" ? LIVE : CALM));
  const run = loading.data;
  const actions = run && (
    <>
      <a class="button" href={address("/artifacts", { runId: id, private: "yes" })}>
        Its artifacts
      </a>
      <a class="button" href={address("/events", { runId: id })}>
        Its events
      </a>
      <Controls run={run} />
    </>
  );
  return (
    <Page
      title={run?.name ?? "Run"}
      back={["Runs", "/runs"]}
      badges={run && <Status of={run.status} />}
      actions={actions}
    >
      <Loaded from={loading}>
        {(run) => (
          <div class="stack">
            <Failure problem={run.error} />
            <div class="split">
              <div class="stack">
                {run.evaluations.map((evaluation) => (
                  <Evaluation key={evaluation.id} run={run} evaluation={evaluation} />
                ))}
                <Steps run={run} />
              </div>
              <div class="stack first">
                {run.acceptance.length > 0 && <Acceptance run={run} />}
                <Usage run={run} />
                <About run={run} />
              </div>
            </div>
          </div>
        )}
      </Loaded>
    </Page>
  );
}

function demand({ metric, min, max }: Verdict): string {
  const limits = [min !== undefined && `at least ${min}`, max !== undefined && `at most ${max}`];
  return `${metric} ${limits.filter(Boolean).join(" and ")}`;
}

function Acceptance({ run }: { run: Read<"run"> }) {
  return (
    <Card title="Verdict">
      <ul class="items">
        {run.acceptance.map((verdict, at) => (
          <li key={at}>
            <div class="stack close">
              <p>{demand(verdict)}</p>
              {verdict.value !== null && (
                <Metrics
                  of={{ [verdict.metric]: verdict.value }}
                  trusted={verdict.basis !== null}
                  bases={[verdict.basis]}
                />
              )}
            </div>
            <Badge tone={verdict.passed ? "good" : run.endedAt ? "bad" : "plain"}>
              {verdict.passed ? "Met" : run.endedAt ? "Missed" : "Not yet"}
            </Badge>
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Usage({ run: { budget, usage } }: { run: RunOverview }) {
  const unlimited = Object.entries(usage).filter(([name]) => !budget.some((each) => each.name === name));
  return (
    <Card title="Usage and budget">
      <div class="body stack">
        {[...budget, ...unlimited.map(([name, used]) => ({ name, used }))].map((each) => (
          <Spent key={each.name} {...each} />
        ))}
        {budget.length + unlimited.length === 0 && <p class="muted">Nothing is counted yet.</p>}
      </div>
    </Card>
  );
}

function About({ run }: { run: RunOverview }) {
  const plugins = run.plugins.map(({ plugin, version, digest }) => (
    <p key={digest}>
      {plugin}
      <br />
      <small title={digest}>{`${version} · ${short(digest)}`}</small>
    </p>
  ));
  return (
    <FactsCard
      of={{
        Started: <Time at={run.startedAt} />,
        Took: lasted(run),
        Plugins: plugins,
        Id: <Hash of={run.runId} />,
      }}
    />
  );
}
