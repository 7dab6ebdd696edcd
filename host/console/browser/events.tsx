import { useMemo, useState } from "preact/hooks";
import { counted } from "../../../src/figures.ts";
import { cut } from "../../../src/values/text.ts";
import { change, type Read } from "./api.ts";
import { address, pageOf, short } from "./format.ts";
import { CALM, useAction, useQuery, useRead } from "./hooks.ts";
import { Field, Filters } from "./parts/form.tsx";
import { Icon } from "./parts/icon.tsx";
import { JsonPart } from "./parts/json.tsx";
import { Facts, Page } from "./parts/layout.tsx";
import { Hash, Time } from "./parts/marks.tsx";
import { Empty, Failure, Notice, Waiting } from "./parts/states.tsx";
import { type Column, Listing } from "./parts/table.tsx";

type Event = Read<"events">["items"][number];

const MOST_PROBLEMS = 50;

/** Only suggestions: the field takes any type. */
const TYPES = Object.entries({
  plugin: ["installed", "enabled", "disabled", "removed"],
  permission: ["used", "refused"],
  run: ["started", "step", "updated", "ended"],
  evaluation: ["created", "started", "finished"],
  artifact: ["added"],
  ...Object.fromEntries(["grant", "trust", "unjailed", "secret", "resource"].map((each) => [each, ["set", "removed"]])),
}).flatMap(([subject, verbs]) => verbs.map((verb) => `${subject}.${verb}`));

/** The plain fields of an event, without its ids and hashes. */
function gist({ data, erased }: Event): string {
  if (erased) return "Erased";
  const plain = Object.entries(data).filter(([, value]) => typeof value !== "object" && !/^\w{24,}$/.test(`${value}`));
  return cut(plain.map(([name, value]) => `${name} ${value}`).join(" · "), 160);
}

export function EventLog() {
  const { query, cursor } = useQuery();
  const { type, pluginId, runId, userId, day } = query;
  const since = useMemo(() => (day ? Math.max(0, new Date(`${day}T00:00`).getTime()) : undefined), [day]);
  const [opened, setOpened] = useState<number>();
  const verify = useAction(() => change("verify", {}));
  const columns: Column<Event>[] = [
    { name: "Time", cell: ({ time }) => <Time at={time} /> },
    {
      name: "Event",
      cell: ({ seq, type }) => (
        <button
          type="button"
          class={`link name whole ${type === "permission.refused" ? "bad-text" : ""}`}
          aria-expanded={opened === seq}
          onClick={() => setOpened(opened === seq ? undefined : seq)}
        >
          {type}
        </button>
      ),
    },
    { name: "Concerns", look: "long", cell: (event) => <Concerns {...event} /> },
    { name: "Details", look: "extra", cell: (event) => <span class="muted">{gist(event)}</span> },
  ];
  const button = (
    <button type="button" aria-disabled={verify.isBusy} onClick={() => verify.run()}>
      <Icon name="shield" />
      Verify the store
    </button>
  );

  return (
    <Page title="Events" about="An append-only, hash-chained log of what was decided and done." actions={button}>
      <div class="stack">
        {verify.isBusy && <Waiting>Checking every hash and the event chain…</Waiting>}
        <Failure problem={verify.problem} />
        {verify.data && <Verified {...verify.data} />}
        <Filters by={{ pluginId: "Plugin", runId: "Run id", userId: "User" }}>
          <Field label="Type">{(control) => <input {...control} name="type" list="types" defaultValue={type} />}</Field>
          <Field label="Since">{(control) => <input {...control} name="day" type="date" defaultValue={day} />}</Field>
          <datalist id="types">
            {TYPES.map((each) => (
              <option key={each} value={each} />
            ))}
          </datalist>
        </Filters>
        <Listing
          from={useRead("events", { cursor, type, pluginId, runId, userId, since }, CALM)}
          columns={columns}
          id={({ seq }) => seq}
          below={(event) => opened === event.seq && <Opened {...event} />}
          newestFirst
        >
          <Empty icon="list" title="No events here">
            Installing, granting and running are all logged. A filter takes a whole name or id.
          </Empty>
        </Listing>
      </div>
    </Page>
  );
}

function Concerns({ pluginId, runId, userId }: Event) {
  if (!pluginId && !runId && !userId) return null;
  return (
    <span class="concerns">
      {pluginId && <a href={address("/events", { pluginId })}>{pluginId}</a>}
      {runId && <a href={pageOf("runs", runId)}>Run {short(runId)}</a>}
      {userId && <a href={address("/events", { userId })}>User {cut(userId, 40)}</a>}
    </span>
  );
}

function Opened({ seq, pluginId, runId, userId, hash, data }: Event) {
  return (
    <div class="stack">
      <Facts of={{ Number: `${seq}`, Plugin: pluginId, Run: runId, User: userId, Hash: <Hash of={hash} /> }} />
      <JsonPart title="Data" of={data} />
    </div>
  );
}

function Verified({ ok, problems }: { ok: boolean; problems: string[] }) {
  if (ok) return <Notice tone="good">Every hash and the event chain are sound.</Notice>;
  const rest = problems.length > MOST_PROBLEMS ? ["For the rest, run: glovebox verify"] : [];
  return (
    <Notice tone="bad">
      <strong>The store has {counted(problems.length, "problem")}</strong>
      <p class="lines">{[...problems.slice(0, MOST_PROBLEMS), ...rest].join("\n")}</p>
    </Notice>
  );
}
