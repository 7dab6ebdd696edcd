import { useLocation } from "preact-iso/router";
import type { PluginDetails } from "../../../kernel/index.ts";
import { change } from "../api.ts";
import { CALM, useRead } from "../hooks.ts";
import { Decide } from "../parts/decide.tsx";
import { agreed, Effects } from "./effects.tsx";

export function Lifecycle({ plugin }: { plugin: PluginDetails }) {
  const { id, version, digest, isEnabled, previousVersion } = plugin;
  const { route } = useLocation();
  return (
    <>
      <Decide
        verb="Remove"
        look="danger"
        title={`Remove ${id}?`}
        act={(form) => change("remove", { id, ...agreed(form) }).then(() => route("/"))}
      >
        <Effects id={id} command="remove" />
      </Decide>
      {previousVersion && <RollBack id={id} to={previousVersion} />}
      {/* Both stand in one place, so they are one button, which keeps the focus when its meaning changes. */}
      {isEnabled ? (
        <Decide verb="Disable" title={`Disable ${id}?`} act={(form) => change("disable", { id, ...agreed(form) })}>
          <Effects id={id} command="disable" />
        </Decide>
      ) : (
        <Decide
          verb="Enable"
          look="primary"
          title={`Enable ${id} ${version}?`}
          act={(form) => change("enable", { id, version, digest, ...agreed(form) })}
        >
          <Effects id={id} command="enable" version={version} />
        </Decide>
      )}
    </>
  );
}

function RollBack({ id, to }: { id: string; to: string }) {
  const { data: earlier } = useRead("authority", { id, version: to }, CALM);
  if (!earlier) return null;
  return (
    <Decide
      verb="Roll back"
      title={`Go back to ${to}?`}
      act={(form) => change("rollback", { id, digest: earlier.digest, ...agreed(form) })}
    >
      <Effects id={id} command="rollback" />
    </Decide>
  );
}
