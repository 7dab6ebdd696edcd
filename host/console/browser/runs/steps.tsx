import { useState } from "preact/hooks";
import { counted, exact } from "../../../../src/figures.ts";
import type { RunOverview } from "../../../kernel/index.ts";
import { PAGE_SIZE } from "../../paging.ts";
import type { Read } from "../api.ts";
import { pageOf } from "../format.ts";
import { CALM, LIVE, useRead } from "../hooks.ts";
import { Duration } from "../parts/figures.tsx";
import { Icon } from "../parts/icon.tsx";
import { JsonPart } from "../parts/json.tsx";
import { Card } from "../parts/layout.tsx";
import { Badge, Metrics } from "../parts/marks.tsx";
import { Result } from "../parts/result.tsx";
import { Loaded } from "../parts/states.tsx";
import { type Column, Table } from "../parts/table.tsx";

type Step = Read<"steps">["items"][number];

export function Steps({ run }: { run: RunOverview }) {
  const { runId: id, stepCount, unfinished, status } = run;
  const last = Math.max(0, Math.ceil(stepCount / PAGE_SIZE) - 1) * PAGE_SIZE;
  // A run that is going is followed, until the operator turns a page or opens a step.
  const [chosen, setChosen] = useState(status === "running" ? undefined : 0);
  const [opened, setOpened] = useState<string>();
  const cursor = chosen ?? last;
  const steps = useRead("steps", { id, cursor }, status === "running" ? LIVE : CALM);
  const next = steps.data?.next;

  const toggle = (step: Step) => {
    setChosen(cursor);
    setOpened(opened === step.id ? undefined : step.id);
  };
  const columns: Column<Step>[] = [
    {
      name: "Step",
      cell: (step) => (
        <button type="button" class="link name" aria-expanded={opened === step.id} onClick={() => toggle(step)}>
          <span class={step.success ? "good-text" : "bad-text"}>
            <Icon name={step.success ? "check" : "cross"} />
          </span>
          {step.id}
        </button>
      ),
    },
    { name: "Capability", look: "extra", cell: ({ capability }) => <code>{capability}</code> },
    {
      name: "Outcome",
      look: "long",
      cell: ({ success, errorCode, metrics, trusted, basis }) =>
        success ? <Metrics of={metrics} trusted={trusted} bases={[basis]} /> : <Badge tone="bad">{errorCode}</Badge>,
    },
    { name: "Took", look: "number", cell: ({ durationMs }) => (durationMs > 0 ? <Duration ms={durationMs} /> : "–") },
  ];
  const turn = (name: string, to: number | undefined, can: boolean) => (
    <button type="button" aria-disabled={!can} onClick={() => can && setChosen(to)}>
      {name}
    </button>
  );
  const pager = stepCount > PAGE_SIZE && (
    <nav class="row" aria-label="Pages of steps">
      {turn("First", 0, cursor > 0)}
      {turn("Earlier", Math.max(0, cursor - PAGE_SIZE), cursor > 0)}
      {turn("Later", next, next !== undefined)}
      {turn("Latest", undefined, cursor !== last)}
    </nav>
  );
  const range = stepCount > PAGE_SIZE ? ` Page ${exact(Math.floor(cursor / PAGE_SIZE) + 1)} is shown.` : "";

  return (
    <Card title="Steps" about={`${counted(stepCount, "step")} finished.${range}`} actions={pager}>
      {unfinished.length > 0 && (
        <ul class="items">
          {unfinished.map((step) => (
            <li key={step.id}>
              <span>
                <span class="name">{step.id}</span> <code class="muted">{step.capability}</code>
              </span>
              {status === "running" ? <Badge tone="live">Running</Badge> : <Badge tone="warn">Cut short</Badge>}
            </li>
          ))}
        </ul>
      )}
      <Loaded from={steps}>
        {({ items }) =>
          items.length > 0 && (
            <Table
              columns={columns}
              items={items}
              id={(step) => step.id}
              below={(step) => opened === step.id && <Opened id={id} step={step.id} />}
            />
          )
        }
      </Loaded>
    </Card>
  );
}

function Opened(query: { id: string; step: string }) {
  return (
    <div class="stack">
      <Loaded from={useRead("step", query)}>
        {(step) => (
          <>
            <p class="muted">
              It called <code>{step.capability}</code>.{" "}
              {step.candidate && <a href={pageOf("artifacts", step.candidate)}>See the code that it ran</a>}
            </p>
            <JsonPart title="Inputs" of={step.inputs} />
            <Result of={step} />
          </>
        )}
      </Loaded>
    </div>
  );
}
