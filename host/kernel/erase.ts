import { setImmediate } from "node:timers/promises";
import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { optionsOf, readOptions } from "../../src/formats/options.ts";
import { describeValue } from "../../src/formats/wording.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { pruneWorkspaces } from "../services/stores/places.ts";
import { everyItem } from "../store/index.ts";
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
export async function forget({ store, registry }: Core, who: { userId: string }): Promise<void> {
  // With a sessionId passed over in silence, more would go than was meant.
  readOptions(FORGET, who, "forget()");
  const { root, tokens, tenant } = store;
  const [tenantId, { userId }] = [tenant?.id ?? "", scopeOf(who)];
  // First, or a request could store something of theirs again.
  if (tokens.hasUser(tenantId, userId)) {
    await root.write(() => tokens.erase(tenantId, userId));
    await registry.announce();
    if (tenant) await root.scrub();
  }
  await store.forget(userId);
}

/** @internal */
export async function prune({ services, store }: Core, options: { olderThan: number | string }): Promise<Pruned> {
  readOptions(PRUNE, options, "prune()");
  const age = await millisecondsOf(options.olderThan);
  const before = Date.now() - age;
  const workspaces = await pruneWorkspaces(store.dataDir, before);
  let { bytes } = workspaces;
  // On a full disk this has to wait until the store has made room.
  const isRefunded = await store.usage.dropFiles(workspaces.keys).then(
    () => true,
    () => false,
  );
  // A crash can fall between a run's end and the erasing of its stores.
  for (const { id, endedAt = before } of everyItem((page) => store.runs.list({ ...page, limit: 50 }))) {
    if (endedAt < before) bytes += await services.eraseStores({ runId: id });
    else await setImmediate();
  }
  const pruned = await store.prune(Math.max(0, Date.now() - before));
  if (!isRefunded) await store.usage.dropFiles(workspaces.keys);
  // Last, since it writes, and the disk may have been full.
  await services.erasePassing(store.passingStores.stranded());
  return { ...pruned, bytes: pruned.bytes + bytes };
}

/** @internal */
export async function millisecondsOf(age: unknown): Promise<number> {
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
