import { useEffect, useState } from "preact/hooks";
import { useLocation } from "preact-iso/router";
import { read, upload } from "../api.ts";
import { pageOf } from "../format.ts";
import { useAction } from "../hooks.ts";
import { Icon } from "../parts/icon.tsx";
import { Card, Facts, Page } from "../parts/layout.tsx";
import { Hash } from "../parts/marks.tsx";
import { Failure, Notice, Waiting } from "../parts/states.tsx";
import { Sentences } from "./effects.tsx";
import { Asks, Changes } from "./review.tsx";

export function InstallPage() {
  const [chosen, setChosen] = useState<{ file: File; turn: number }>();
  const choose = (input: HTMLInputElement) => {
    const file = input.files?.[0];
    if (file) setChosen((last) => ({ file, turn: (last?.turn ?? 0) + 1 }));
    // So that the same file, packed again, is a change.
    input.value = "";
  };

  return (
    <Page
      title="Install a plugin"
      about="Installing stores a copy. None of its code runs until you enable it, and it starts with no authority."
      back={["Plugins", "/"]}
    >
      <div class="stack narrow">
        <label class="drop">
          <Icon name="upload" />
          <strong>Drop a plugin's ZIP here, or choose one</strong>
          <span class="muted">A new version of an installed plugin is an update.</span>
          <input type="file" accept=".zip,application/zip" onChange={(event) => choose(event.currentTarget)} />
        </label>
        {chosen && <Review key={chosen.turn} file={chosen.file} />}
      </div>
    </Page>
  );
}

/** Made anew for each file, so that nothing that was said of one shows beside the next. */
function Review({ file }: { file: File }) {
  const { route } = useLocation();
  const review = useAction(async () => {
    // A copy, so that what is installed is what was reviewed. One byte too many is enough to have it refused.
    const { zipBytes } = await read("limits", {});
    const zip = new File([await file.slice(0, zipBytes + 1).arrayBuffer()], file.name);
    return { zip, ...(await upload("review", {}, zip)) };
  });
  const install = useAction(async (zip: File) => route(pageOf("plugins", (await upload("install", {}, zip)).id)));
  useEffect(() => void review.run(), []);

  const found = review.data;
  if (!found) return review.problem ? <Failure problem={review.problem} /> : <Waiting>Reading the package…</Waiting>;
  const { manifest, update, effects, refusal, obstacle } = found;
  return (
    <Card title={`${found.id} ${found.version}`} about={manifest.description}>
      <div class="body stack">
        <Asks requests={found.requests} />
        {update && <Changes update={update} />}
        <Facts
          of={{
            "Says it is by": manifest.author,
            Capabilities: manifest.capabilities.flatMap(({ id, aliases }) => [id, ...aliases]).join(", "),
            File: found.zip.name,
            Digest: <Hash of={found.digest} />,
          }}
        />
        {!refusal && (
          <div>
            <h3>If you install it</h3>
            <Sentences of={effects} />
          </div>
        )}
        {obstacle && (
          <Notice tone="warn">
            <strong>It can be installed, but not yet enabled</strong>
            <p class="lines">{obstacle.message}</p>
          </Notice>
        )}
        <Failure problem={refusal ?? install.problem} />
        <div class="row end">
          <a class="button" href="/">
            Go back
          </a>
          {!refusal && (
            <button type="button" class="primary" aria-disabled={install.isBusy} onClick={() => install.run(found.zip)}>
              Install
            </button>
          )}
        </div>
      </div>
    </Card>
  );
}
