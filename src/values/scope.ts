import { GloveboxError } from "../errors.ts";

/** Names a scope: a user and session, or a run. With no ids at all it is the operator's own. */
export interface Who {
  userId?: string;
  sessionId?: string;
  runId?: string;
}

/** Instances and artifacts never cross scopes. An id that does not apply is empty. */
export interface Scope {
  /** Equal for two scopes exactly when all three ids are. */
  readonly key: string;
  /** Whose calls share a fate, in fairness and in counting failures: a user, or else the scope. */
  readonly fairnessKey: string;
  readonly userId: string;
  readonly sessionId: string;
  readonly runId: string;
}

const MAX_ID_LENGTH = 256;

export function scopeOf(who: Who = {}): Scope {
  const userId = checkedId("userId", who.userId);
  const sessionId = checkedId("sessionId", who.sessionId);
  const runId = checkedId("runId", who.runId);
  if (runId && (userId || sessionId)) {
    throw new GloveboxError("INVALID_INPUT", "A scope is a run, or a user and session. Give runId alone, or omit it.");
  }
  // The length keeps ("a:b", "c") apart from ("a", "b:c").
  const key = runId ? `run:${runId}` : `${userId.length}:${userId}:${sessionId}`;
  return { key, fairnessKey: userId ? `user:${userId}` : key, userId, sessionId, runId };
}

/** The scope that the application names. A failed login must not pass for the operator, or for everyone. */
export function namedScope(who: Who): Scope {
  const scope = scopeOf(who);
  if (!("userId" in who) || scope.userId || scope.sessionId || scope.runId) return scope;
  throw new GloveboxError("INVALID_INPUT", "userId is undefined. Give the user's id, or leave the key out.");
}

/** For a front whose user and session are both optional. It leaves out those that were not given. */
export function whoOf(userId: string | undefined, sessionId?: string): Pick<Who, "userId" | "sessionId"> {
  return { ...(userId !== undefined && { userId }), ...(sessionId !== undefined && { sessionId }) };
}

export function readTenantId(id: unknown): string {
  return checkedId("A tenant's id", id ?? "");
}

// Half a surrogate pair or a NUL would not survive storage, and two ids could then become one.
const UNSTORABLE = /[\0\p{Cs}]/u;

function checkedId(name: string, id: unknown): string {
  if (id === undefined) return "";
  if (typeof id === "string" && id !== "" && id.length <= MAX_ID_LENGTH && !UNSTORABLE.test(id)) return id;
  throw new GloveboxError(
    "INVALID_INPUT",
    `${name} must be well-formed text of 1 to ${MAX_ID_LENGTH} characters. Omit it for the operator's own scope.`,
  );
}
