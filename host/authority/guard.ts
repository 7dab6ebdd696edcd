// The operator's decisions that are not permissions: trust, running with no jail, and keeping data confidential.
import { GloveboxError } from "../../src/errors.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Jail, Walls } from "../jail/index.ts";
import { runtimeOf } from "../runtimes/index.ts";
import type { Authority } from "./authority.ts";
import { refusedByMark } from "./confidential.ts";

/** The kinds of call that have no permissions. An `evaluation` is any call that holds private bytes. */
export type Unprivileged = "evaluation" | "candidate" | "script";

export function requireTrust(authority: Authority, purpose: string): void {
  if (authority.trusted) return;
  const { id, accessRole } = authority.manifest;
  const mend =
    accessRole === "trusted_evaluator"
      ? `Review its code, then trust it with: glovebox plugins trust ${id} (or --trust ${id} for one command)`
      : "Its manifest does not ask for trust (access_role: trusted_evaluator).";
  throw new GloveboxError("NOT_TRUSTED", `${id} may not ${purpose}: the operator has not trusted this code.\n${mend}`);
}

/** Some runtimes have only the jail between a plugin and the machine. */
export function requireWalls({ id, runtime }: Manifest, authority: Authority, walls: Walls): void {
  if (!runtimeOf({ id, runtime }).needsJail || walls.jail || authority.unjailed) return;
  throw new GloveboxError(
    "JAIL_MISSING",
    `${id} is a ${runtime} plugin, and this machine has no jail for it. ${walls.jailProblem ?? ""}\n` +
      `To give it your whole account instead: ${unjailCommand(id)}`,
  );
}

/** For whatever could carry data out of the scope. `action` completes "acme.weather may not …". */
export function requireUnmarked(authority: Authority, scope: Scope, action: string): void {
  const mark = authority.markOn(scope);
  if (mark) throw refusedByMark(authority.manifest.id, action, mark);
}

export function requireUnjailed({ unjailed, manifest: { id } }: Authority, action: string): void {
  if (unjailed) return;
  const problem = `${id} may not ${action}: the operator has not unjailed it.`;
  throw new GloveboxError("PERMISSION_DENIED", `${problem}\nTo give it your whole account: ${unjailCommand(id)}`);
}

/** The jail for a plugin's program. Only an unjailed plugin may go without one. */
export function programJail({ unjailed, manifest: { id } }: Authority, { jail, jailProblem }: Walls): Jail | undefined {
  if (jail || unjailed) return jail;
  const problem = `${id} runs programs, and this machine has no jail for them. ${jailProblem}`;
  throw new GloveboxError("JAIL_MISSING", `${problem}\nTo give it your whole account: ${unjailCommand(id)}`);
}

function unjailCommand(id: string): string {
  return `glovebox plugins unjail ${id} (or --unjailed ${id} for one command)`;
}
