import { exact } from "../../../../src/figures.ts";
import type { Read } from "../api.ts";
import { pageOf } from "../format.ts";
import { CALM, useRead } from "../hooks.ts";
import { Duration } from "../parts/figures.tsx";
import { Icon } from "../parts/icon.tsx";
import { Card, Page } from "../parts/layout.tsx";
import { Badge, Status } from "../parts/marks.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { type Column, Table } from "../parts/table.tsx";

type Plugin = Read<"plugins">[number];

function MayDo({ authority }: Plugin) {
  if (!authority) return <span class="muted">Unknown</span>;
  const { grants, trusted, unjailed } = authority;
  if (grants.length === 0 && !trusted && !unjailed) return <span class="muted">Nothing granted</span>;
  return (
    <span class="row tight">
      {trusted && (
        <Badge tone="private" icon="lock">
          Sees private data
        </Badge>
      )}
      {unjailed && <Badge tone="bad">Unjailed</Badge>}
      {[...new Set(grants.map(({ permission }) => permission))].map((permission) => (
        <Badge key={permission}>{permission}</Badge>
      ))}
    </span>
  );
}

const COLUMNS: Column<Plugin>[] = [
  {
    name: "Plugin",
    cell: ({ id, version, description }) => (
      <>
        <a class="name" href={pageOf("plugins", id)}>
          {id}
        </a>{" "}
        <small>{version}</small>
        <p class="muted clamp">{description}</p>
      </>
    ),
  },
  {
    name: "Status",
    cell: ({ status, pendingVersion }) => (
      <span class="row tight">
        <Status of={status} />
        {pendingVersion && <Badge tone="warn">Update waits</Badge>}
      </span>
    ),
  },
  { name: "Authority", look: "extra", cell: (plugin) => <MayDo {...plugin} /> },
  { name: "Calls", look: "number extra", cell: ({ calls }) => exact(calls) },
  {
    name: "Failures",
    look: "number extra",
    cell: ({ failures }) => <span class={failures > 0 ? "bad-text" : undefined}>{exact(failures)}</span>,
  },
  {
    name: "Median",
    look: "number extra",
    cell: ({ latencyMs }) => (latencyMs ? <Duration ms={latencyMs.median} /> : "–"),
  },
];

export function PluginList() {
  const install = (
    <a class="button primary" href="/install">
      <Icon name="upload" />
      Install a plugin
    </a>
  );
  return (
    <Page title="Plugins" about="What is installed, what it may do, and how it has fared." actions={install}>
      <Loaded from={useRead("plugins", {}, CALM)}>
        {(all) => {
          const own = all.filter(({ origin }) => origin !== "builtin");
          const builtIn = all.filter(({ origin }) => origin === "builtin");
          return (
            <div class="stack plugins">
              <Card title="Installed">
                {own.length > 0 ? (
                  <Table columns={COLUMNS} items={own} id={({ id }) => id} />
                ) : (
                  <Empty icon="plugin" title="No plugin is installed" command="glovebox pack ./my-plugin">
                    Pack a plugin's folder into a ZIP, and then <a href="/install">install it</a>.
                  </Empty>
                )}
              </Card>
              <Card title="Built in">
                <Table columns={COLUMNS} items={builtIn} id={({ id }) => id} />
              </Card>
            </div>
          );
        }}
      </Loaded>
    </Page>
  );
}
