// The buttons that give and take authority. Each says what would change before it does it.
import type { VersionAuthority } from "../../../kernel/index.ts";
import { change, upload } from "../api.ts";
import { short } from "../format.ts";
import { Decide } from "../parts/decide.tsx";
import { Field, typed } from "../parts/form.tsx";
import { Notice } from "../parts/states.tsx";

export interface Asked {
  plugin: VersionAuthority;
  request: Omit<VersionAuthority["requests"][number], "kind">;
  /** An update that waits. */
  isWaiting?: boolean;
  /** Two versions are on show, so the kernel must be told which is meant. */
  namesVersion?: boolean;
}

/** The code that the operator is looking at. */
export function codeOf({ plugin: { id, version, digest }, isWaiting, namesVersion }: Asked) {
  return { id, digest, version: isWaiting || namesVersion ? version : undefined };
}

export function subjectOf({ plugin, request, isWaiting }: Asked): string {
  return isWaiting ? `${request.name} for ${plugin.version}` : request.name;
}

/** Taking back applies to every version, which beside a waiting one would not be expected. */
export function everywhere({ request, isWaiting }: Asked): string {
  return isWaiting ? `${request.name} from every version` : request.name;
}

export function Gains({ plugin: { id, version, digest }, request }: Asked) {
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

export function Switch({ decision, ...asked }: Asked & { decision: "trust" | "unjail" }) {
  const { id, version } = asked.plugin;
  const verb = decision === "trust" ? "Trust" : "Unjail";
  if (asked.request.isMet) {
    const act = () => change("withdraw", { id, decision });
    return (
      <Decide
        verb="Withdraw"
        subject={asked.isWaiting ? `${decision} from every version` : decision}
        title={`Withdraw this from ${id}?`}
        act={act}
      >
        <p>No version of it will be able to {asked.request.text}.</p>
      </Decide>
    );
  }
  return (
    <Decide
      verb={verb}
      subject={asked.isWaiting ? version : undefined}
      look="danger"
      title={`${verb} ${id}?`}
      act={() => change("allow", { ...codeOf(asked), decision })}
    >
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

export function Secret(asked: Asked) {
  const { id } = asked.plugin;
  const { name, text, isMet } = asked.request;
  const subject = subjectOf(asked);
  const set = (form: FormData) => change("setSecret", { ...codeOf(asked), name, value: typed(form, "value") ?? "" });
  return (
    <>
      <Decide verb={isMet ? "Replace" : "Set"} subject={subject} title={`Set the secret ${subject}?`} act={set}>
        <p>It asks to {text}. The kernel adds it to those requests, and never shows it to the plugin, or here.</p>
        <Field label="Value">
          {(control) => <input {...control} name="value" type="password" autocomplete="off" required />}
        </Field>
      </Decide>
      {isMet && (
        <Decide
          verb="Unset"
          subject={everywhere(asked)}
          title={`Unset ${everywhere(asked)}?`}
          act={() => change("removeSecret", { id, name })}
        >
          <p>It goes from every version. Requests to its hosts are refused until you set it again.</p>
        </Decide>
      )}
    </>
  );
}

export function Resource(asked: Asked) {
  const { id } = asked.plugin;
  const { name, text } = asked.request;
  const subject = subjectOf(asked);
  const supply = (form: FormData) => upload("supply", { id, name }, form.get("file") as File);
  return (
    <Decide verb="Supply" subject={subject} title={`Supply ${subject}?`} act={supply}>
      <p>It asks to {text}. Any other file is refused.</p>
      <Field label="File">{(control) => <input {...control} name="file" type="file" required />}</Field>
    </Decide>
  );
}
