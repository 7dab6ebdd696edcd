import { useLocation } from "preact-iso/router";
import type { InstalledPlugin, PluginDetails } from "../../../kernel/index.ts";
import { change } from "../api.ts";
import { CALM, useRead } from "../hooks.ts";
import { Decide } from "../parts/decide.tsx";
import { Card } from "../parts/layout.tsx";
import { Failure, Loaded } from "../parts/states.tsx";
import { Resource } from "./decisions.tsx";
import { Holds } from "./holds.tsx";
import { Asks, Changes } from "./review.tsx";

export function Lifecycle({ plugin }: { plugin: PluginDetails }) {
  const { id, version, digest, status, previousVersion, pending } = plugin;
  const { route } = useLocation();
  const isOff = status === "disabled" || status === "error";
  return (
    <>
      <Decide
        verb="Remove"
        look="danger"
        title={`Remove ${id}?`}
        act={() => change("remove", { id }).then(() => route("/"))}
      >
        <p>This erases every version, with its grants, secrets and stored data. It cannot be undone.</p>
      </Decide>
      {previousVersion && <RollBack id={id} from={version} to={previousVersion} />}
      {status !== "disabled" && (
        <Decide verb="Disable" title={`Disable ${id}?`} act={() => change("disable", { id })}>
          <p>Calls in flight finish, and new ones are refused. Its grants and its data are kept.</p>
        </Decide>
      )}
      {isOff && !pending && (
        <Decide
          verb="Enable"
          look="primary"
          title={`Enable ${id} ${version}?`}
          act={() => change("enable", { id, digest })}
        >
          <p>Its code starts behind the walls, and its capabilities can be called. Enabling grants it nothing.</p>
          <Holds authority={plugin} />
        </Decide>
      )}
    </>
  );
}

function RollBack({ id, from, to }: { id: string; from: string; to: string }) {
  const { data: earlier } = useRead("authority", { id, version: to }, CALM);
  if (!earlier) return null;
  return (
    <Decide verb="Roll back" title={`Go back to ${to}?`} act={() => change("rollback", { id, digest: earlier.digest })}>
      <p>
        {to} serves again in place of {from}, with its own authority and data. What you have revoked since stays
        revoked.
      </p>
      <HeldBy id={id} version={to} />
    </Decide>
  );
}

function HeldBy(version: { id: string; version: string }) {
  return <Loaded from={useRead("authority", version)}>{(authority) => <Holds authority={authority} />}</Loaded>;
}

export function WaitingUpdate({ plugin, pending }: { plugin: PluginDetails; pending: InstalledPlugin }) {
  const { id, version, digest, update, requests, failure } = pending;
  if (!update) return null;
  // It may not start without them, and the list of authority is that of the version that serves.
  const supplies = update.newRequests
    .filter(({ kind }) => kind === "resource")
    .map((request) => (
      <Resource key={request.name} plugin={plugin} request={request} subject={`${request.name} for ${version}`} />
    ));
  const decide = (
    <Decide
      verb="Update"
      look="primary"
      title={`Update ${id} to ${version}?`}
      act={(form) => change("enable", { id, digest, keepAuthority: form.get("authority") === "keep" })}
    >
      <Changes update={update} />
      <Holds authority={plugin} />
      <HeldBy id={id} version={version} />
      <fieldset>
        <legend>The new code also gets</legend>
        <label class="choice">
          <input type="radio" name="authority" value="none" defaultChecked />
          None of the grants, secrets, trust or stored data of {update.from}
        </label>
        <label class="choice">
          <input type="radio" name="authority" value="keep" />
          The authority and the data of {update.from}
        </label>
        {update.withheld.length > 0 && <small class="lines">{`Never passed on:\n${update.withheld.join("\n")}`}</small>}
      </fieldset>
    </Decide>
  );
  return (
    <Card
      title={`Version ${version} is waiting`}
      about={`Until you update, ${update.from} stays.`}
      actions={
        <>
          {supplies}
          {decide}
        </>
      }
    >
      <div class="body stack">
        {failure && <Failure problem={{ code: "LOAD_FAILED", message: failure }} />}
        <div class="halves">
          <Changes update={update} />
          <Asks requests={requests} />
        </div>
      </div>
    </Card>
  );
}
