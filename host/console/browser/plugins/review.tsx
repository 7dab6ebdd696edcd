// What an operator reads before saying yes to new code.
import type { PluginRequest, PluginUpdate } from "../../../kernel/index.ts";
import { capital } from "../format.ts";
import { Badge } from "../parts/marks.tsx";
import { Notice } from "../parts/states.tsx";
import { Sentences } from "./effects.tsx";

export function Asks({ requests }: { requests: PluginRequest[] }) {
  if (requests.length === 0) return <p>It asks for nothing: it can only compute on what a caller gives it.</p>;
  return (
    <div>
      <h3>It asks to</h3>
      <Sentences of={requests.map(({ text }) => capital(text))} />
    </div>
  );
}

const LISTS = {
  ...{ permissions: "permission", hosts: "host", programs: "program", calls: "call to" },
  ...{ api: "function", secrets: "secret", capabilities: "capability" },
};

function differences(update: PluginUpdate): [how: string, what: string, name: string][] {
  const found = Object.entries(LISTS).flatMap(([list, what]) =>
    Object.entries(update[list as keyof typeof LISTS]).flatMap(([how, names]: [string, string[]]) =>
      names.map((name): [string, string, string] => [how, what, name]),
    ),
  );
  const { trust, runtime } = update;
  if (trust.before !== trust.after) found.push([trust.after ? "added" : "removed", "request for", "trust"]);
  if (runtime.before !== runtime.after) found.push(["changed", "runtime, to", runtime.after]);
  return found;
}

export function Changes({ update }: { update: PluginUpdate }) {
  const found = differences(update);
  return (
    <div class="stack close">
      <h3>Changes from {update.from}</h3>
      {found.length + update.changedTools.length === 0 && (
        <p>The code differs. What it asks for and offers is the same.</p>
      )}
      {found.map(([how, what, name]) => (
        <p key={how + what + name}>
          <Badge tone={how === "removed" ? "plain" : "warn"}>{capital(how)}</Badge> {what} <code>{name}</code>
        </p>
      ))}
      {update.changedTools.map(({ tool, field, before, after }) => (
        <div key={`${tool} ${field}`} class="stack close">
          <p>
            <Badge tone="warn">Changed</Badge> {field} of the tool <code>{tool}</code>
          </p>
          <h3>Before</h3>
          <pre class="code">{before}</pre>
          <h3>After</h3>
          <pre class="code">{after}</pre>
        </div>
      ))}
      {update.cautions.length > 0 && (
        <Notice tone="warn">
          <p class="lines">{update.cautions.join("\n")}</p>
        </Notice>
      )}
      {update.breaking.length > 0 && (
        <Notice tone="warn">
          <strong>It breaks callers</strong>
          <p class="lines">{update.breaking.join("\n")}</p>
        </Notice>
      )}
    </div>
  );
}
