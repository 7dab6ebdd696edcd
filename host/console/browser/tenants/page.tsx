import type { ComponentChildren } from "preact";
import { exact } from "../../../../src/figures.ts";
import type { Amounts, TenantDetails } from "../../../kernel/index.ts";
import { address } from "../format.ts";
import { CALM, useQuery, useRead } from "../hooks.ts";
import { Duration, Size, Spent } from "../parts/figures.tsx";
import { Card, Facts, FactsCard, Page } from "../parts/layout.tsx";
import { Time } from "../parts/marks.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { type Column, Table } from "../parts/table.tsx";

const AMOUNTS: [name: string, show: (amounts: Amounts) => ComponentChildren][] = [
  ["Calls", ({ calls }) => exact(calls)],
  ["CPU", ({ cpuMs }) => <Duration ms={cpuMs} />],
  ["Stored", ({ storedBytes }) => <Size bytes={storedBytes} />],
  ["Network", ({ fetchBytes }) => <Size bytes={fetchBytes} />],
  ["Model tokens", ({ llmTokens }) => exact(llmTokens)],
];

const QUOTAS = { calls: "Calls", cpuMs: "CPU, in ms", storedBytes: "Bytes stored" };

export function TenantPage() {
  const { id = "" } = useQuery().query;
  const loading = useRead("tenant", { id }, CALM);
  const logs = loading.data && (
    <a class="button" href={address("/tenant/logs", { id })}>
      Its logs
    </a>
  );
  return (
    <Page title={id} back={["Tenants", "/tenants"]} about="All that it has used since it was created." actions={logs}>
      <Loaded from={loading}>
        {(tenant) => (
          <div class="stack">
            <Facts look="figures" of={Object.fromEntries(AMOUNTS.map(([name, show]) => [name, show(tenant.usage)]))} />
            <div class="split">
              <ByPlugin {...tenant} />
              <div class="stack first">
                <Quota {...tenant} />
                <FactsCard
                  of={{
                    Created: <Time at={tenant.createdAt} />,
                    "May grant": tenant.mayGrant.join(", ") || "Nothing",
                    "May call": tenant.plugins.join(", ") || "Only its own plugins",
                  }}
                />
              </div>
            </div>
          </div>
        )}
      </Loaded>
    </Page>
  );
}

function ByPlugin({ id, usage }: TenantDetails) {
  const items = Object.entries(usage.plugins).map(([pluginId, amounts]) => ({ pluginId, ...amounts }));
  const columns: Column<(typeof items)[number]>[] = [
    {
      name: "Plugin",
      cell: ({ pluginId }) => (
        <a class="name" href={address("/tenant/logs", { id, pluginId })}>
          {pluginId}
        </a>
      ),
    },
    ...AMOUNTS.map(([name, cell], at) => ({ name, cell, look: at < 2 ? "number" : "number extra" }) as const),
  ];
  return (
    <Card title="Usage by plugin">
      {items.length > 0 ? (
        <Table columns={columns} items={items} id={({ pluginId }) => pluginId} />
      ) : (
        <Empty icon="plugin" title="No usage yet">
          A plugin is listed once it has been called, or has stored something.
        </Empty>
      )}
    </Card>
  );
}

function Quota({ quota, spent, resetsAt }: TenantDetails) {
  return (
    <Card title="Quota">
      <div class="body stack">
        {spent.map(({ name, ...amounts }) => (
          <Spent key={name} name={QUOTAS[name]} {...amounts} />
        ))}
        {resetsAt && (
          <small>
            Calls and CPU are for this {quota.per}. They start again at <Time at={resetsAt} />.
          </small>
        )}
        {spent.length === 0 && (
          <p class="muted">
            None. Set one with <code>glovebox tenants set</code>.
          </p>
        )}
      </div>
    </Card>
  );
}
