import { exact } from "../../../../src/figures.ts";
import { shellWord } from "../../../../src/formats/wording.ts";
import type { PermissionTally, PluginDetails } from "../../../kernel/index.ts";
import { address } from "../format.ts";
import { CALM, useRead } from "../hooks.ts";
import { Duration } from "../parts/figures.tsx";
import { Card, Facts, FactsCard, Page } from "../parts/layout.tsx";
import { Hash, Status, Time } from "../parts/marks.tsx";
import { Failure, Loaded, Notice } from "../parts/states.tsx";
import { type Column, Items, Table } from "../parts/table.tsx";
import { Authority } from "./authority.tsx";
import { RefusedHosts, ServerGrants } from "./hosts.tsx";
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
  const { id, manifest, status, problem, pending, latencyMs, errors, lastCallAt, confidential } = plugin;
  const { server } = manifest;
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
          {server && <ServerGrants {...plugin} />}
          {(server || plugin.refusedHosts.length > 0) && <RefusedHosts {...plugin} />}
          <Authority plugin={plugin} />
          <Card title={server ? "Tools" : "Capabilities"} about={server && "In the server's own words."}>
            <Items none="None.">
              {manifest.capabilities.map(({ id: capability, description }) => (
                <li key={capability}>
                  <div>
                    <code class="name">{capability}</code>
                    {description !== capability && <p class="muted">{description}</p>}
                  </div>
                  {status !== "disabled" && (
                    <a class="button" href={address("/try", { capability })} aria-label={`Try ${capability}`}>
                      Try
                    </a>
                  )}
                </li>
              ))}
            </Items>
          </Card>
          <Tallies title="Recent refusals" of={plugin.refusals} id={id} type="permission.refused" />
          {plugin.used.length > 0 && <Tallies title="Recent use" of={plugin.used} id={id} type="permission.used" />}
        </div>
        <FactsCard
          of={{
            Name: manifest.name !== id && manifest.name,
            Version: plugin.version,
            "Says it is by": !server && manifest.author,
            Type: manifest.type,
            Runtime: manifest.runtime,
            Command: server && <code>{[...server.command, ...server.args].map(shellWord).join(" ")}</code>,
            Variables: Object.keys(server?.env ?? {}).join(", "),
            Confidential: confidential && `Shared with ${confidential.shareWith.join(", ") || "no other plugin"}`,
            Licence: !server && manifest.license,
            Homepage: manifest.homepage,
            Tags: manifest.tags.join(", "),
            "Last call": lastCallAt && <Time at={lastCallAt} />,
            Failures: errors.map((each) => `${exact(each.count)} ${each.code}`).join(", "),
            Digest: <Hash of={plugin.digest} />,
            History: <a href={address("/events", { pluginId: id })}>Its events</a>,
          }}
        />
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
