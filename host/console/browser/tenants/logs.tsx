import type { LogEntry } from "../../../kernel/index.ts";
import { address } from "../format.ts";
import { CALM, useQuery, useRead } from "../hooks.ts";
import { Page } from "../parts/layout.tsx";
import { Status, Time } from "../parts/marks.tsx";
import { Empty } from "../parts/states.tsx";
import { type Column, Listing } from "../parts/table.tsx";

const COLUMNS: Column<LogEntry>[] = [
  { name: "Time", cell: ({ time }) => <Time at={time} /> },
  { name: "Level", cell: ({ level }) => <Status of={level} /> },
  {
    name: "Message",
    look: "long",
    cell: ({ message, pluginId, capability, code, userId }) => (
      <>
        <pre>{message}</pre>
        <small>{[pluginId, capability, code, userId && `user ${userId}`].filter(Boolean).join(" · ")}</small>
      </>
    ),
  },
];

export function TenantLogs() {
  const { query, cursor } = useQuery();
  const { id = "", pluginId } = query;
  const all = pluginId && (
    <a class="button" href={address("/tenant/logs", { id })}>
      Show every plugin
    </a>
  );
  const about = `What ${pluginId ?? "its plugins"} lately logged, and the calls that failed.`;
  return (
    <Page title={`Logs of ${id}`} back={["Its usage", address("/tenant", { id })]} about={about} actions={all}>
      <Listing from={useRead("logs", { id, pluginId, cursor }, CALM)} columns={COLUMNS} id={(_, at) => at} newestFirst>
        <Empty icon="list" title="No logs here">
          A line appears when a plugin logs one, or a call fails.
        </Empty>
      </Listing>
    </Page>
  );
}
