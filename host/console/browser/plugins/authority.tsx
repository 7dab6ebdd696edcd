import type { ComponentChildren } from "preact";
import type { PluginDetails } from "../../../kernel/index.ts";
import { capital } from "../format.ts";
import { Card } from "../parts/layout.tsx";
import { Badge } from "../parts/marks.tsx";
import { type Asked, Permission, Resource, Secret, Switch } from "./decisions.tsx";
import { reach } from "./holds.tsx";

const KINDS = {
  permission: { word: "granted", Buttons: Permission },
  secret: { word: "set", Buttons: Secret },
  resource: { word: "supplied", Buttons: Resource },
  trust: { word: "trusted", Buttons: (asked: Asked) => <Switch {...asked} decision="trust" /> },
};

export function Authority({ plugin }: { plugin: PluginDetails }) {
  const { requests, grants, unjailed, manifest } = plugin;
  const jail = { name: "unjail", text: "run with no jail, as your account", isMet: unjailed };
  const needsJail =
    unjailed || requests.some(({ kind }) => kind === "worker") || manifest.permissions.includes("system_call");
  const rows = requests.map(({ kind, ...request }) => {
    if (kind === "worker") return <Row key={kind} text={request.text} />;
    const { word, Buttons } = KINDS[kind];
    const { name, text, isMet } = request;
    const given = kind === "permission" ? grants.filter(({ permission }) => permission === name) : [];
    const state = isMet ? <Badge tone="good">{capital(word)}</Badge> : <Badge>Not {word}</Badge>;
    const detail = given.length > 0 ? `${name}: ${given.map(reach).join("; ")}` : name;
    return (
      <Row key={kind + name} {...{ text, state, detail }}>
        <Buttons {...{ plugin, request }} />
      </Row>
    );
  });
  return (
    <Card title="Authority" about="What it asks to do, and what you have decided.">
      {requests.length === 0 && <p class="body">It asks for nothing: it can only compute on what a caller gives it.</p>}
      <ul class="items">
        {rows}
        {needsJail && (
          <Row
            text="the jail keeps it from your files, network and processes"
            state={unjailed ? <Badge tone="bad">Unjailed</Badge> : <Badge tone="good">Required</Badge>}
          >
            <Switch plugin={plugin} request={jail} decision="unjail" />
          </Row>
        )}
      </ul>
    </Card>
  );
}

function Row(props: { text: string; state?: ComponentChildren; detail?: string; children?: ComponentChildren }) {
  return (
    <li>
      <div class="stack close">
        <p>{capital(props.text)}</p>
        {props.state && (
          <p>
            {props.state} <small>{props.detail}</small>
          </p>
        )}
      </div>
      <div class="row">{props.children}</div>
    </li>
  );
}
