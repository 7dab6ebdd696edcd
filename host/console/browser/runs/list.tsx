import type { RunSummary } from "../../../kernel/index.ts";
import { pageOf, short } from "../format.ts";
import { CALM, LIVE, useQuery, useRead } from "../hooks.ts";
import { Duration } from "../parts/figures.tsx";
import { Page } from "../parts/layout.tsx";
import { Metrics, Status, Time } from "../parts/marks.tsx";
import { Empty } from "../parts/states.tsx";
import { type Column, Listing } from "../parts/table.tsx";

export const lasted = ({ startedAt, endedAt }: RunSummary) =>
  endedAt && <Duration ms={Date.parse(endedAt) - Date.parse(startedAt)} />;

const COLUMNS: Column<RunSummary>[] = [
  {
    name: "Run",
    cell: ({ runId, name }) => (
      <>
        <a class="name" href={pageOf("runs", runId)}>
          {name}
        </a>
        <p class="muted mono">{short(runId)}</p>
      </>
    ),
  },
  { name: "Status", cell: ({ status }) => <Status of={status} /> },
  { name: "Score", look: "long", cell: ({ metrics, scores }) => <Metrics of={metrics} trusted bases={scores} /> },
  { name: "Started", look: "number extra", cell: ({ startedAt }) => <Time at={startedAt} /> },
  { name: "Took", look: "number extra", cell: (run) => lasted(run) ?? "–" },
];

export function RunList() {
  const { cursor } = useQuery();
  const runs = useRead("runs", { cursor }, ({ items }) =>
    items.some((run) => run.status === "running") ? LIVE : CALM,
  );
  return (
    <Page title="Runs" about="Contracts that have been run on this data folder, by any process.">
      <Listing from={runs} columns={COLUMNS} id={({ runId }) => runId} newestFirst>
        <Empty icon="chart" title="No runs yet" command="glovebox run contract.yaml">
          Start one in a terminal. It appears here as it goes.
        </Empty>
      </Listing>
    </Page>
  );
}
