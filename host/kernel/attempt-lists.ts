// Entrants decide how many attempts there are, and evaluators how long their details are.
import type { Limits } from "../../src/limits.ts";
import type { AttemptRange } from "../store/attempts.ts";
import type { Attempt } from "../store/index.ts";
import { collectWithin, inTurns } from "../store/turns.ts";

const PAGE_SIZE = 100;

/** It stops reading at `listBytes`. */
export function listAttempts<Shown>(
  attempts: Iterable<Attempt>,
  show: (attempt: Attempt) => Shown,
  limits: Limits,
): Promise<Shown[]> {
  const problem = "There are too many attempts to list, so read them with after and limit";
  return inTurns(collectWithin(attempts, show, limits, problem));
}

/** Reads them a page at a time, for the command line and the console. */
export async function* everyAttempt<Shown extends { id: string }>(
  read: (range: AttemptRange) => Promise<Shown[]>,
): AsyncGenerator<Shown> {
  for (let after: string | undefined; ; ) {
    const page = await read({ after, limit: PAGE_SIZE });
    yield* page;
    if (page.length < PAGE_SIZE) return;
    after = page.at(-1)?.id;
  }
}
