import { useLocation } from "preact-iso/router";
import { read, upload } from "../api.ts";
import { pageOf } from "../format.ts";
import { useAction } from "../hooks.ts";
import { Icon } from "../parts/icon.tsx";
import { Card, Facts, Page } from "../parts/layout.tsx";
import { Hash } from "../parts/marks.tsx";
import { Failure, Waiting } from "../parts/states.tsx";
import { Asks, Changes } from "./review.tsx";

export function InstallPage() {
  const { route } = useLocation();
  const review = useAction(async (file: File) => {
    // A copy, so that what is installed is what was reviewed. One byte too many is enough to have it refused.
    const { zipBytes } = await read("limits", {});
    const zip = new File([await file.slice(0, zipBytes + 1).arrayBuffer()], file.name);
    return { zip, ...(await upload("review", {}, zip)) };
  });
  const install = useAction(async (zip: File) => route(pageOf("plugins", (await upload("install", {}, zip)).id)));
  const found = review.data;
  const choose = (input: HTMLInputElement) => {
    const zip = input.files?.[0];
    if (zip) void review.run(zip);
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
        {review.isBusy && <Waiting>Reading the package…</Waiting>}
        <Failure problem={review.problem} />
        {found && (
          <Card title={`${found.id} ${found.version}`} about={found.manifest.description}>
            <div class="body stack">
              <Asks requests={found.requests} />
              {found.update && <Changes update={found.update} />}
              <Facts
                of={{
                  "Says it is by": found.manifest.author,
                  Capabilities: found.manifest.capabilities.flatMap(({ id, aliases }) => [id, ...aliases]).join(", "),
                  File: found.zip.name,
                  Digest: <Hash of={found.digest} />,
                }}
              />
              <Failure problem={install.problem} />
              <div class="row end">
                <a class="button" href="/">
                  Go back
                </a>
                <button
                  type="button"
                  class="primary"
                  aria-disabled={install.isBusy}
                  onClick={() => install.run(found.zip)}
                >
                  Install
                </button>
              </div>
            </div>
          </Card>
        )}
      </div>
    </Page>
  );
}
