import { useState } from "preact/hooks";
import type { InstalledPlugin, PluginUpdate, VersionAuthority } from "../../../kernel/index.ts";
import { change } from "../api.ts";
import { Decide } from "../parts/decide.tsx";
import { Card } from "../parts/layout.tsx";
import { Failure } from "../parts/states.tsx";
import { Requests } from "./authority.tsx";
import { agreed, Effects } from "./effects.tsx";
import { Changes } from "./review.tsx";

export function WaitingUpdate({ pending }: { pending: InstalledPlugin & VersionAuthority }) {
  const { id, version, digest, update, failure } = pending;
  if (!update) return null;
  const actions = (
    <>
      <Decide
        verb="Discard"
        title={`Discard ${id} ${version}?`}
        act={(form) => change("discard", { id, digest, ...agreed(form) })}
      >
        <Effects id={id} command="discard" />
      </Decide>
      <Decide
        verb="Update"
        look="primary"
        title={`Update ${id} to ${version}?`}
        act={(form) =>
          change("enable", { id, version, digest, keepAuthority: form.get("authority") === "keep", ...agreed(form) })
        }
      >
        <Changes update={update} />
        <Choice pending={pending} update={update} />
      </Decide>
    </>
  );
  return (
    <Card title={`Version ${version} is waiting`} about={`Until you update, ${update.from} stays.`} actions={actions}>
      <div class="body stack">
        {failure && <Failure problem={{ code: "LOAD_FAILED", message: failure }} />}
        <Changes update={update} />
        <div class="stack close">
          <h3>What {version} asks for</h3>
          <p class="muted">What you decide here is for this version, and holds from its first call.</p>
        </div>
      </div>
      <Requests plugin={pending} isWaiting />
    </Card>
  );
}

function Choice({ pending: { id, version }, update: { from } }: { pending: InstalledPlugin; update: PluginUpdate }) {
  const [keepAuthority, setKeep] = useState(false);
  const choices = {
    none: `None of the grants, secrets, trust or stored data of ${from}`,
    keep: `The authority and the data of ${from}`,
  };
  return (
    <>
      <fieldset>
        <legend>The new code also gets</legend>
        {Object.entries(choices).map(([value, label]) => (
          <label class="choice" key={value}>
            <input
              type="radio"
              name="authority"
              value={value}
              checked={keepAuthority === (value === "keep")}
              onChange={() => setKeep(value === "keep")}
            />
            {label}
          </label>
        ))}
      </fieldset>
      <div aria-live="polite">
        <h3>What happens</h3>
        <Effects id={id} command="enable" version={version} keepAuthority={keepAuthority} />
      </div>
    </>
  );
}
