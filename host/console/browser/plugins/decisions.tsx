// The buttons that give and take authority. Each says what would change before it does it.
import type { PermissionType } from "../../../../src/metadata/enums.ts";
import type { PluginDetails, PluginRequest } from "../../../kernel/index.ts";
import { change, upload } from "../api.ts";
import { short } from "../format.ts";
import { Decide } from "../parts/decide.tsx";
import { Field, typed } from "../parts/form.tsx";
import { Notice } from "../parts/states.tsx";

export interface Asked {
  plugin: PluginDetails;
  request: Omit<PluginDetails["requests"][number], "kind">;
}

const TARGET_HINTS: Partial<Record<PermissionType, string>> = {
  network_access: "One host a line. Empty means all that it declares. Loopback and private addresses must be named.",
  system_call: "One program a line. Empty means all that it declares.",
  user_data_access: "One function a line. Empty means all that it declares.",
  file_read: "One folder a line. Empty means its workspace alone.",
  file_write: "One folder a line. Empty means its workspace alone.",
};

function Gains({ plugin: { id, version, digest }, request }: Asked) {
  return (
    <Notice tone="warn">
      <strong>
        {id} will be able to {request.text}.
      </strong>
      <p>
        This is for the code of {version} alone (digest <code>{short(digest)}</code>).
      </p>
    </Notice>
  );
}

export function Permission(asked: Asked) {
  const { id, digest } = asked.plugin;
  const permission = asked.request.name as PermissionType;
  const hint = TARGET_HINTS[permission];
  const grant = (form: FormData) => {
    const targets = typed(form, "targets")?.split(/\s*\n\s*/);
    return change("grant", { id, digest, permission, targets, userId: typed(form, "user") });
  };
  return (
    <>
      <Decide verb="Grant" subject={permission} title={`Grant ${permission}?`} act={grant}>
        <Gains {...asked} />
        {hint && (
          <Field label="Targets" note="optional" hint={hint}>
            {(control) => <textarea {...control} name="targets" rows={2} spellcheck={false} />}
          </Field>
        )}
        <Field label="Only for the user" note="optional">
          {(control) => <input {...control} name="user" spellcheck={false} />}
        </Field>
      </Decide>
      {asked.request.isMet && (
        <Decide
          verb="Revoke"
          subject={permission}
          title={`Revoke ${permission}?`}
          act={() => change("revoke", { id, permission })}
        >
          <p>
            No version of {id} will be able to {asked.request.text}, for any user.
          </p>
        </Decide>
      )}
    </>
  );
}

export function Switch({ decision, ...asked }: Asked & { decision: "trust" | "unjail" }) {
  const { id, digest } = asked.plugin;
  const verb = decision === "trust" ? "Trust" : "Unjail";
  if (asked.request.isMet) {
    const act = () => change("withdraw", { id, decision });
    return (
      <Decide verb="Withdraw" subject={decision} title={`Withdraw this from ${id}?`} act={act}>
        <p>No version of it will be able to {asked.request.text}.</p>
      </Decide>
    );
  }
  return (
    <Decide verb={verb} look="danger" title={`${verb} ${id}?`} act={() => change("allow", { id, digest, decision })}>
      <Gains {...asked} />
      <p>
        {decision === "trust"
          ? "A hostile evaluator can leak the answers through its scores, and can forge those."
          : "With no jail, a worker plugin or a program can do all that your account can."}{" "}
        Agree only if you have read its code, or rely on its author.
      </p>
    </Decide>
  );
}

export function Secret({ plugin: { id, digest }, request: { name, text, isMet } }: Asked) {
  const set = (form: FormData) => change("setSecret", { id, digest, name, value: typed(form, "value") ?? "" });
  return (
    <>
      <Decide verb={isMet ? "Replace" : "Set"} subject={name} title={`Set the secret ${name}?`} act={set}>
        <p>It asks to {text}. The kernel adds it to those requests, and never shows it to the plugin, or here.</p>
        <Field label="Value">
          {(control) => <input {...control} name="value" type="password" autocomplete="off" required />}
        </Field>
      </Decide>
      {isMet && (
        <Decide verb="Unset" subject={name} title={`Unset ${name}?`} act={() => change("removeSecret", { id, name })}>
          <p>It goes from every version. Requests to its hosts are refused until you set it again.</p>
        </Decide>
      )}
    </>
  );
}

interface Wanted {
  plugin: { id: string };
  request: Pick<PluginRequest, "name" | "text">;
  subject?: string;
}

export function Resource({ plugin: { id }, request: { name, text }, subject = name }: Wanted) {
  const supply = (form: FormData) => upload("supply", { id, name }, form.get("file") as File);
  return (
    <Decide verb="Supply" subject={subject} title={`Supply ${subject}?`} act={supply}>
      <p>It asks to {text}. Any other file is refused.</p>
      <Field label="File">{(control) => <input {...control} name="file" type="file" required />}</Field>
    </Decide>
  );
}
