import type { EvaluationInfo } from "../../../kernel/index.ts";
import { pageOf } from "../format.ts";
import { CALM, useQuery, useRead } from "../hooks.ts";
import { Page } from "../parts/layout.tsx";
import { Status, Time } from "../parts/marks.tsx";
import { Empty } from "../parts/states.tsx";
import { type Column, Listing } from "../parts/table.tsx";

export const State = ({ closedAt }: EvaluationInfo) => <Status of={closedAt ? "closed" : "open"} />;

export function closing({ closedAt, closesAt }: EvaluationInfo) {
  const at = closedAt ?? closesAt;
  return at ? <Time at={at} /> : "On command";
}

const COLUMNS: Column<EvaluationInfo>[] = [
  {
    name: "Evaluation",
    cell: ({ id }) => (
      <a class="name" href={pageOf("evaluations", id)}>
        {id}
      </a>
    ),
  },
  { name: "Status", cell: (evaluation) => <State {...evaluation} /> },
  { name: "Evaluator", look: "extra", cell: ({ evaluator }) => <code>{evaluator}</code> },
  { name: "Close", look: "number extra", cell: closing },
];

export function EvaluationList() {
  const { cursor } = useQuery();
  return (
    <Page title="Evaluations" about="Each has a leaderboard. Those of a contract are on its run's page.">
      <Listing from={useRead("evaluations", { cursor }, CALM)} columns={COLUMNS} id={({ id }) => id}>
        <Empty icon="podium" title="No evaluations yet" command="glovebox evaluations create --help">
          An evaluation scores predictions against answers that stay hidden.
        </Empty>
      </Listing>
    </Page>
  );
}
