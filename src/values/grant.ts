/** What narrows a grant. */
export interface Reach {
  targets?: string[];
  userId?: string;
  sessionId?: string;
}

/** The same words in the terminal, the console and the kernel's own accounts. */
export function describeReach({ targets, userId, sessionId }: Reach): string {
  const who = userId ? `for the user ${userId}` : "for everyone";
  return [targets?.toSorted().join(", ") ?? "all that it declares", who, sessionId && `in the session ${sessionId}`]
    .filter(Boolean)
    .join(", ");
}

/** Equal for two grants only if they reach equally far. */
export function reachKey({ targets, userId, sessionId }: Reach): string {
  return JSON.stringify([targets?.toSorted(), userId, sessionId]);
}
