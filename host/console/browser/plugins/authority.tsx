import type { ComponentChildren } from "preact";
import type { PluginDetails } from "../../../kernel/index.ts";
import { capital } from "../format.ts";
import { Card } from "../parts/layout.tsx";
import { Badge } from "../parts/marks.tsx";
import { type Asked, Resource, Secret, Switch } from "./decisions.tsx";
import { Grants, Permission } from "./grants.tsx";

const KINDS = {
  permission: { word: "granted", Buttons: Permission },
  secret: { word: "set", Buttons: Secret },
  resource: { word: "supplied", Buttons: Resource },
  trust: { word: "trusted", Buttons: (asked: Asked) => <Switch {...asked} decision="trust" /> },
};

export function Authority({ plugin }: { plugin: PluginDetails }) {
  return (
    <Card title="Authority" about={`What ${plugin.version} asks to do, and what you have decided.`}>
      <Requests plugin={plugin} namesVersion={plugin.pending !== null} />
    </Card>
  );
}

export function Requests(of: Omit<Asked, "request">) {
  const { requests, unjailed, manifest } = of.plugin;
  const jail = { name: "unjail", text: "run with no jail, as your account", isMet: unjailed };
  const needsJail =
    unjailed || requests.some(({ kind }) => kind === "worker") || manifest.permissions.includes("system_call");
  const rows = requests.map(({ kind, ...request }) => {
    if (kind === "worker") return <Row key={kind} text={request.text} />;
    const { word, Buttons } = KINDS[kind];
    const { name, text, isMet } = request;
    const state = isMet ? <Badge tone="good">{capital(word)}</Badge> : <Badge>Not {word}</Badge>;
    const more = kind === "permission" && isMet && <Grants {...of} request={request} />;
    return (
      <Row key={kind + name} {...{ text, state, name, more }}>
        <Buttons {...of} request={request} />
      </Row>
    );
  });
  return (
    <>
      {requests.length === 0 && <p class="body">It asks for nothing: it can only compute on what a caller gives it.</p>}
      <ul class="items">
        {rows}
        {needsJail && (
          <Row
            text="the jail keeps it from your files, network and processes"
            state={unjailed ? <Badge tone="bad">Unjailed</Badge> : <Badge tone="good">Required</Badge>}
          >
            <Switch {...of} request={jail} decision="unjail" />
          </Row>
        )}
      </ul>
    </>
  );
}

interface RowProps {
  text: string;
  state?: ComponentChildren;
  name?: string;
  more?: ComponentChildren;
  children?: ComponentChildren;
}

function Row({ text, state, name, more, children }: RowProps) {
  return (
    <li>
      <div class="stack close">
        <p>{capital(text)}</p>
        {state && (
          <p>
            {state} <small>{name}</small>
          </p>
        )}
        {more}
      </div>
      {children && <div class="row">{children}</div>}
    </li>
  );
}
