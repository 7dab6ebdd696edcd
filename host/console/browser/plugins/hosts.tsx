// The hosts that a plugin was refused, and what a wrapped server has been granted.
import { counted } from "../../../../src/figures.ts";
import { describeReach, reachKey } from "../../../../src/values/grant.ts";
import type { PluginDetails } from "../../../kernel/index.ts";
import { change } from "../api.ts";
import { Decide } from "../parts/decide.tsx";
import { Card } from "../parts/layout.tsx";
import { Time } from "../parts/marks.tsx";
import { Items } from "../parts/table.tsx";
import { agreed, Effects } from "./effects.tsx";
import { RevokeOne } from "./grants.tsx";

export function ServerGrants({ id, grants }: PluginDetails) {
  return (
    <Card title="Grants" about="The folders and hosts that it may use.">
      <Items none="None: it has no host, and none of your folders.">
        {grants.map((grant) => (
          <li key={grant.permission + reachKey(grant)}>
            <div>
              <code class="name">{grant.permission}</code>
              <p class="muted">{describeReach(grant)}</p>
            </div>
            <RevokeOne {...{ id, grant, grants }} />
          </li>
        ))}
      </Items>
    </Card>
  );
}

export function RefusedHosts({ id, version, digest, refusedHosts, refusals }: PluginDetails) {
  const rows = refusedHosts.map(({ host }) => {
    const grant = { id, version, permission: "network_access" as const, targets: [host] };
    const tally = refusals.find(({ permission, target }) => permission === grant.permission && target === host);
    return (
      <li key={host}>
        <div>
          <code class="name">{host}</code>
          {tally && (
            <p class="muted">
              Refused {counted(tally.count, "time")}, last at <Time at={tally.lastAt} />
            </p>
          )}
        </div>
        <Decide
          verb="Grant"
          subject={host}
          title={`Let ${id} reach ${host}?`}
          act={(form) => change("grant", { ...grant, digest, ...agreed(form) })}
        >
          <Effects command="grant" {...grant} />
        </Decide>
      </li>
    );
  });
  return (
    <Card title="Refused hosts" about="It chose these names. Grant only one that you know it needs.">
      <Items none="None lately.">{rows}</Items>
    </Card>
  );
}
