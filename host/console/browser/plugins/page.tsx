import { exact } from "../../../../src/figures.ts";
import type { PermissionTally, PluginDetails } from "../../../kernel/index.ts";
import { address } from "../format.ts";
import { CALM, useRead } from "../hooks.ts";
import { Duration } from "../parts/figures.tsx";
import { Card, Facts, Page } from "../parts/layout.tsx";
import { Hash, Status, Time } from "../parts/marks.tsx";
import { Failure, Loaded, Notice } from "../parts/states.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { Authority } from "./authority.tsx";
import { Lifecycle } from "./lifecycle.tsx";
import { WaitingUpdate } from "./waiting.tsx";

const MOST_TALLIES = 20;

const TALLY: Column<PermissionTally>[] = [
  { name: "Permission", cell: ({ permission }) => <code class="whole">{permission}</code> },
  { name: "Target", cell: ({ target }) => target ?? "–" },
  { name: "Times", look: "number", cell: (tally) => exact(tally.count) },
  { name: "Last", look: "number extra", cell: ({ lastAt }) => <Time at={lastAt} /> },
];

export function PluginPage({ id }: { id: string }) {
  const loading = useRead("plugin", { id }, CALM);
  const plugin = loading.data;
  return (
    <Page
      title={id}
      back={["Plugins", "/"]}
      about={plugin?.description}
      badges={plugin && <Status of={plugin.status} />}
      actions={plugin?.origin === "installed" && <Lifecycle plugin={plugin} />}
    >
      <Loaded from={loading}>{(plugin) => <Details plugin={plugin} />}</Loaded>
    </Page>
  );
}

function Details({ plugin }: { plugin: PluginDetails }) {
  const { id, manifest, status, problem, pending, latencyMs, errors, lastCallAt } = plugin;
  return (
    <div class="stack">
      {problem && <Failure problem={{ message: problem }} />}
      {manifest.deprecated && <Notice tone="warn">Its author has deprecated it: {manifest.deprecated}</Notice>}
      {status === "disabled" && (
        <Notice tone="plain">It is installed, and cannot be called until you enable it.</Notice>
      )}
      {pending && <WaitingUpdate pending={pending} />}
      <Facts
        look="figures"
        of={{
          Calls: exact(plugin.calls),
          Failures: exact(plugin.failures),
          "Median latency": latencyMs ? <Duration ms={latencyMs.median} /> : "–",
          "99th percentile": latencyMs ? <Duration ms={latencyMs.p99} /> : "–",
          Cost: plugin.costUsd > 0 && `$${exact(plugin.costUsd)}`,
        }}
      />
      <div class="split">
        <div class="stack">
          <Authority plugin={plugin} />
          <Card title="Capabilities">
            <ul class="items">
              {manifest.capabilities.map(({ id: capability, description }) => (
                <li key={capability}>
                  <div>
                    <code class="name">{capability}</code>
                    <p class="muted">{description}</p>
                  </div>
                  {status !== "disabled" && (
                    <a class="button" href={address("/try", { capability })} aria-label={`Try ${capability}`}>
                      Try
                    </a>
                  )}
                </li>
              ))}
            </ul>
          </Card>
          <Tallies title="Recent refusals" of={plugin.refusals} id={id} type="permission.refused" />
          {plugin.used.length > 0 && <Tallies title="Recent use" of={plugin.used} id={id} type="permission.used" />}
        </div>
        <Card title="About">
          <div class="body">
            <Facts
              of={{
                Name: manifest.name !== id && manifest.name,
                Version: plugin.version,
                "Says it is by": manifest.author,
                Type: manifest.type,
                Runtime: manifest.runtime,
                Licence: manifest.license,
                Homepage: manifest.homepage,
                Tags: manifest.tags.join(", "),
                "Last call": lastCallAt && <Time at={lastCallAt} />,
                Failures: errors.map((each) => `${exact(each.count)} ${each.code}`).join(", "),
                Digest: <Hash of={plugin.digest} />,
                History: <a href={address("/events", { pluginId: id })}>Its events</a>,
              }}
            />
          </div>
        </Card>
      </div>
    </div>
  );
}

function Tallies({ title, of, id, type }: { title: string; of: PermissionTally[]; id: string; type: string }) {
  const all = of.length > 0 && <a href={address("/events", { pluginId: id, type })}>All in the log</a>;
  return (
    <Card title={title} actions={all}>
      {of.length > 0 ? (
        <Table columns={TALLY} items={of.slice(0, MOST_TALLIES)} id={(each) => `${each.permission} ${each.target}`} />
      ) : (
        <p class="body muted">None lately.</p>
      )}
    </Card>
  );
}
