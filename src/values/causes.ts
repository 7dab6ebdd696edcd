const MAX_DEPTH = 3;
const MAX_CAUSES = 12;

/**
 * Lines for an error's `cause`, and for the `errors` of an `AggregateError`. A message such as "fetch failed" or "All
 * promises were rejected" says nothing without them. One that is quoted already is left out.
 */
export function causesOf(thrown: unknown, said: string): string {
  let text = "";
  let count = 0;
  const visit = (error: unknown, depth: number): void => {
    const { cause, errors } = Object(error);
    for (const inner of [cause, ...(Array.isArray(errors) ? errors.slice(0, MAX_CAUSES) : [])]) {
      if (inner === undefined || inner === null || count++ >= MAX_CAUSES) continue;
      const message: unknown = typeof inner === "object" ? inner.message : String(inner);
      if (typeof message === "string" && !(said + text).includes(message)) text += `\nCaused by: ${message}`;
      if (depth < MAX_DEPTH) visit(inner, depth + 1);
    }
  };
  visit(thrown, 1);
  return text;
}
