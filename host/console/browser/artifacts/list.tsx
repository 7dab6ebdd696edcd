import type { Read } from "../api.ts";
import { pageOf, short } from "../format.ts";
import { CALM, useQuery, useRead } from "../hooks.ts";
import { Size } from "../parts/figures.tsx";
import { Field, Filters } from "../parts/form.tsx";
import { Page } from "../parts/layout.tsx";
import { Private, Time } from "../parts/marks.tsx";
import { Empty } from "../parts/states.tsx";
import { type Column, Listing } from "../parts/table.tsx";

export type Artifact = Read<"artifact">;

export const isPrivate = ({ visibility }: Artifact) => visibility !== "research";

export function Scope({ runId, userId, sessionId }: Artifact) {
  if (runId) return <a href={pageOf("runs", runId)}>Run {short(runId)}</a>;
  return (
    <>{[userId && `User ${userId}`, sessionId && `session ${sessionId}`].filter(Boolean).join(", ") || "Operator"}</>
  );
}

const COLUMNS: Column<Artifact>[] = [
  {
    name: "Artifact",
    cell: (artifact) => (
      <>
        <a class="name" href={pageOf("artifacts", artifact.id)}>
          {artifact.name}
        </a>{" "}
        {isPrivate(artifact) && <Private />}
      </>
    ),
  },
  { name: "Kind", look: "extra", cell: ({ kind, type }) => kind ?? type },
  { name: "Made by", look: "extra", cell: ({ producer }) => producer?.plugin ?? <span class="muted">Supplied</span> },
  { name: "Scope", look: "extra", cell: (artifact) => <Scope {...artifact} /> },
  { name: "Size", look: "number", cell: ({ size }) => <Size bytes={size} /> },
  { name: "Stored", look: "number extra", cell: ({ createdAt }) => <Time at={createdAt} /> },
];

export function ArtifactList() {
  const { query, cursor } = useQuery();
  const { runId, userId, parent } = query;
  const includePrivate = query.private === "yes";
  const artifacts = useRead("artifacts", { cursor, runId, userId, parent, includePrivate }, CALM);
  return (
    <Page title="Artifacts" about="All that was stored or made, in every scope, newest first.">
      <div class="stack">
        <Filters by={{ runId: "Run id", userId: "User", ...(parent && { parent: "Made from" }) }}>
          <Field label="Private ones">
            {(control) => (
              <select {...control} name="private">
                <option value="">Leave out</option>
                <option value="yes" selected={includePrivate}>
                  List too
                </option>
              </select>
            )}
          </Field>
        </Filters>
        <Listing from={artifacts} columns={COLUMNS} id={({ id }) => id} newestFirst>
          {runId || userId || parent ? (
            <Empty icon="file" title="No artifact matches">
              A filter takes a whole id. <a href="/artifacts">Clear the filters</a> to see all.
            </Empty>
          ) : (
            <Empty icon="file" title="No artifacts yet">
              They come from calls and runs. <a href="/try">Try a capability</a> that takes or makes a file.
            </Empty>
          )}
        </Listing>
      </div>
    </Page>
  );
}
