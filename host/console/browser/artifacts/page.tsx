import { useState } from "preact/hooks";
import { EVALUATION_RESULT_KIND } from "../../../../src/values/artifact.ts";
import { change } from "../api.ts";
import { address } from "../format.ts";
import { useAction, useRead } from "../hooks.ts";
import { Size } from "../parts/figures.tsx";
import { Icon } from "../parts/icon.tsx";
import { JsonPart } from "../parts/json.tsx";
import { Card, FactsCard, Page } from "../parts/layout.tsx";
import { Badge, Hash, Private, Time } from "../parts/marks.tsx";
import { Empty, Failure, Loaded, Waiting } from "../parts/states.tsx";
import { Lineage } from "./lineage.tsx";
import { type Artifact, isPrivate, Scope } from "./list.tsx";
import { Preview } from "./preview.tsx";

export function ArtifactPage({ id }: { id: string }) {
  const loading = useRead("artifact", { id });
  const artifact = loading.data;
  const badges = artifact && (
    <>
      {isPrivate(artifact) && <Private />}
      {artifact.kind === EVALUATION_RESULT_KIND && (
        <Badge tone="good" icon="shield">
          Written by the kernel
        </Badge>
      )}
    </>
  );
  return (
    <Page title={artifact?.name ?? "Artifact"} back={["Artifacts", "/artifacts"]} badges={badges}>
      <Loaded from={loading}>{(artifact) => <Details artifact={artifact} />}</Loaded>
    </Page>
  );
}

function Details({ artifact }: { artifact: Artifact }) {
  const { id, producer } = artifact;
  // Not kept in the address, so that no link, reload or Back opens it.
  const [isOpened, setOpened] = useState(false);
  const children = <a href={address("/artifacts", { parent: id, private: "yes" })}>All that was made from it</a>;
  const open = (
    <button type="button" onClick={() => setOpened(true)}>
      Open it
    </button>
  );
  return (
    <div class="stack">
      <Card title="Lineage" about="Each artifact was made from those that point to it." actions={children}>
        <Loaded from={useRead("lineage", { id })}>{(lineage) => <Lineage id={id} lineage={lineage} />}</Loaded>
      </Card>
      <div class="split">
        {isPrivate(artifact) && !isOpened ? (
          <Card title="Content">
            <Empty icon="lock" title="This artifact is private" action={open}>
              Only trusted evaluators can read it. Open it only if you are not the one being scored.
            </Empty>
          </Card>
        ) : (
          <Content artifact={artifact} includePrivate={isOpened} />
        )}
        <FactsCard
          of={{
            Size: <Size bytes={artifact.size} />,
            Type: artifact.type,
            Kind: artifact.kind,
            "Media type": artifact.mediaType,
            Stored: <Time at={artifact.createdAt} />,
            Scope: <Scope {...artifact} />,
            "Made by": producer && `${producer.plugin} ${producer.version}`,
            "Its digest": producer && <Hash of={producer.digest} />,
            "SHA-256": <Hash of={artifact.sha256} />,
            Id: <Hash of={id} />,
          }}
        />
      </div>
    </div>
  );
}

function Content({ artifact: { id, name }, includePrivate }: { artifact: Artifact; includePrivate: boolean }) {
  const download = useAction(async () => {
    const href = await change("download", { id, includePrivate });
    // As a link's download, so that no failure from here on can take the console's place in the tab.
    Object.assign(document.createElement("a"), { href, download: name }).click();
  });
  const button = (
    <button type="button" aria-disabled={download.isBusy} onClick={() => download.run()}>
      <Icon name="download" />
      Download
    </button>
  );
  return (
    <Card title="Content" actions={button}>
      <div class="body stack">
        {download.isBusy && <Waiting>Checking it against its hash…</Waiting>}
        <Failure problem={download.problem} />
        <Loaded from={useRead("content", { id, includePrivate })}>
          {({ metadata, preview }) => (
            <>
              <Preview of={preview} name={name} />
              <JsonPart title="Metadata" of={metadata} />
            </>
          )}
        </Loaded>
      </div>
    </Card>
  );
}
