import type { Grant, PluginAuthority } from "../../../kernel/index.ts";

/** How far a grant reaches. */
export function reach({ targets, userId, sessionId }: Grant): string {
  const who = userId ? `for the user ${userId}` : "for everyone";
  return [targets?.join(", ") ?? "all that it declares", who, sessionId && `in the session ${sessionId}`]
    .filter(Boolean)
    .join(", ");
}

/** All that a version has been given so far. */
export function Holds({ authority }: { authority: PluginAuthority }) {
  const { version, grants, secrets, trusted, unjailed } = authority;
  const lines = [
    ...grants.map((grant) => `${grant.permission}: ${reach(grant)}`),
    ...secrets.filter(({ isSet }) => isSet).map(({ name, hosts }) => `The secret ${name}, for ${hosts.join(", ")}`),
    ...(trusted ? ["Trust: it sees private data"] : []),
    ...(unjailed ? ["Leave to run with no jail"] : []),
  ];
  return (
    <div>
      <h3>What {version} holds now</h3>
      <ul class="bullets">
        {(lines.length > 0 ? lines : ["Nothing"]).map((line) => (
          <li key={line}>{line}</li>
        ))}
      </ul>
    </div>
  );
}
