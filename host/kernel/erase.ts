import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { optionsOf, readOptions } from "../../src/formats/options.ts";
import { describeValue } from "../../src/formats/wording.ts";
import { pruneWorkspaces } from "../services/stores/places.ts";
import type { Core } from "./core.ts";

export interface Pruned {
  runs: number;
  artifacts: number;
  /** Of artifacts and workspaces. */
  bytes: number;
}

const FORGET = optionsOf({ userId: z.string() });
const PRUNE = optionsOf({ olderThan: z.unknown().optional() });

/** @internal */
export async function forget({ services, store }: Core, who: { userId: string }): Promise<void> {
  // With a sessionId passed over in silence, more would go than was meant.
  readOptions(FORGET, who, "forget()");
  await store.forget(who.userId);
  await services.eraseStores({ userId: who.userId });
}

/** @internal */
export async function prune({ services, store }: Core, options: { olderThan: number | string }): Promise<Pruned> {
  readOptions(PRUNE, options, "prune()");
  const age = await millisecondsOf(options.olderThan);
  const before = Date.now() - age;
  let bytes = await pruneWorkspaces(store.dataDir, before);
  // A crash can fall between a run's end and the erasing of its stores.
  for (const runId of store.runs.endedBefore(before)) bytes += await services.eraseStores({ runId });
  await services.erasePassing(store.passingStores.stranded());
  const pruned = await store.prune(age);
  return { ...pruned, bytes: pruned.bytes + bytes };
}

async function millisecondsOf(age: unknown): Promise<number> {
  const { default: ms } = await import("ms");
  // "30" would be read as milliseconds, and "6m" or "6M" as minutes where months were meant. Either erases too much.
  const isClear = typeof age === "string" && /[a-z]$/i.test(age.trim()) && !/[\d\s]m$/i.test(age.trim());
  const read = isClear ? ms(age.trim() as Parameters<typeof ms>[0] & string) : age;
  if (typeof read === "number" && Number.isFinite(read) && read >= 0) return read;
  throw new GloveboxError(
    "INVALID_INPUT",
    `An age is a number and a unit, such as 45min, 12h, 30d, 2w or 1y, not ${describeValue(age)}.`,
  );
}
