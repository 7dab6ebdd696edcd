import { counted, exact } from "../../../../src/figures.ts";
import type { TenantInfo } from "../../../kernel/index.ts";
import { address } from "../format.ts";
import { CALM, useQuery, useRead } from "../hooks.ts";
import { Filters } from "../parts/form.tsx";
import { Page } from "../parts/layout.tsx";
import { Time } from "../parts/marks.tsx";
import { Empty } from "../parts/states.tsx";
import { type Column, Listing } from "../parts/table.tsx";

function quotaOf({ quota: { calls, cpuMs, per, storedBytes } }: TenantInfo) {
  const limits = [
    calls !== undefined && `${counted(calls, "call")} a ${per}`,
    cpuMs !== undefined && `${exact(cpuMs)} ms of CPU a ${per}`,
    storedBytes !== undefined && `${counted(storedBytes, "byte")} stored`,
  ];
  return limits.filter(Boolean).join(" · ") || <span class="muted">None</span>;
}

const COLUMNS: Column<TenantInfo>[] = [
  {
    name: "Tenant",
    // In the query, since an id may be any text, and a browser would drop ".." from a path.
    cell: ({ id }) => (
      <a class="name" href={address("/tenant", { id })}>
        {id}
      </a>
    ),
  },
  { name: "Quota", look: "extra", cell: quotaOf },
  { name: "Created", look: "number", cell: ({ createdAt }) => <Time at={createdAt} /> },
];

export function TenantList() {
  const { query, cursor } = useQuery();
  const { search } = query;
  return (
    <Page title="Tenants" about="Your customers, oldest first. Each has plugins and data of its own.">
      <div class="stack">
        <Filters by={{ search: "Id contains" }} />
        <Listing from={useRead("tenants", { cursor, search }, CALM)} columns={COLUMNS} id={({ id }) => id}>
          <Empty
            icon="people"
            title={search ? "No tenant matches" : "No tenants yet"}
            command="glovebox tenants set ID"
          >
            A tenant exists from its first use, or from this command.
          </Empty>
        </Listing>
      </div>
    </Page>
  );
}
