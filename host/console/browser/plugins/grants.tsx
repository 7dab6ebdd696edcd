import type { PermissionType } from "../../../../src/metadata/enums.ts";
import { describeReach, reachKey } from "../../../../src/values/grant.ts";
import type { Grant } from "../../../kernel/index.ts";
import { change } from "../api.ts";
import { Decide } from "../parts/decide.tsx";
import { Field, typed } from "../parts/form.tsx";
import { type Asked, codeOf, everywhere, Gains, subjectOf } from "./decisions.tsx";
import { Sentences } from "./effects.tsx";

const TARGET_HINTS: Partial<Record<PermissionType, string>> = {
  network_access: "One host a line. Empty means all that it declares. Loopback and private addresses must be named.",
  system_call: "One program a line. Empty means all that it declares.",
  user_data_access: "One function a line. Empty means all that it declares.",
  plugin_call: "One capability a line. Empty means all that it declares.",
  file_read: "One folder a line. Empty means its workspace alone.",
  file_write: "One folder a line. Empty means its workspace alone.",
};

const grantsOf = ({ plugin, request }: Asked) => plugin.grants.filter(({ permission }) => permission === request.name);

function Others({ title, grants }: { title: string; grants: Grant[] }) {
  if (grants.length === 0) return null;
  return (
    <div>
      <h3>{title}</h3>
      <Sentences of={[...new Set(grants.map((grant) => describeReach(grant)))]} />
    </div>
  );
}

export function Permission(asked: Asked) {
  const { id } = asked.plugin;
  const permission = asked.request.name as PermissionType;
  const [hint, grants, subject] = [TARGET_HINTS[permission], grantsOf(asked), subjectOf(asked)];
  const grant = (form: FormData) => {
    const targets = typed(form, "targets")?.split(/\s*\n\s*/);
    return change("grant", { ...codeOf(asked), permission, targets, userId: typed(form, "user") });
  };
  return (
    <>
      <Decide verb="Grant" subject={subject} title={`Grant ${subject}?`} act={grant}>
        <Gains {...asked} />
        <Others title="These grants stay, and a new one does not narrow them" grants={grants} />
        {hint && (
          <Field label="Targets" note="optional" hint={hint}>
            {(control) => <textarea {...control} name="targets" rows={2} spellcheck={false} />}
          </Field>
        )}
        <Field label="Only for the user" note="optional">
          {(control) => <input {...control} name="user" spellcheck={false} />}
        </Field>
      </Decide>
      {grants.length > 0 && (
        <Decide
          verb={grants.length > 1 ? "Revoke all" : "Revoke"}
          subject={everywhere(asked)}
          title={`Revoke ${everywhere(asked)}?`}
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

/** Each grant of one permission. Where there are several, each can be taken back alone. */
export function Grants(asked: Asked) {
  const { id } = asked.plugin;
  const grants = grantsOf(asked);
  return (
    <ul class="bullets" aria-label={`Grants of ${subjectOf(asked)}`}>
      {grants.map((grant) => (
        <li key={reachKey(grant)}>
          <div class="row">
            <small>{describeReach(grant)}</small>
            {grants.length > 1 && !asked.isWaiting && <RevokeOne {...{ id, grant, grants }} />}
          </div>
        </li>
      ))}
    </ul>
  );
}

export function RevokeOne({ id, grant, grants }: { id: string; grant: Grant; grants: Grant[] }) {
  const { permission } = grant;
  const others = grants.filter((each) => each !== grant && each.permission === permission);
  return (
    <Decide
      verb="Revoke"
      subject={`${permission}: ${describeReach(grant)}`}
      title={`Revoke one grant of ${permission}?`}
      act={() => change("revokeOne", { id, ...grant })}
    >
      <p>This grant ends, in every version: {describeReach(grant)}.</p>
      <p>Other versions, even one that waits, also lose their grants to the same grantee that this one lacks.</p>
      <Others title="These grants stay" grants={others} />
    </Decide>
  );
}
