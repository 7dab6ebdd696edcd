// What was given by flag or in code is not among the stored decisions, so taking it back leaves a record of its own.
import type { PermissionType } from "../../src/metadata/enums.ts";
import { everyItem, type Store } from "../store/index.ts";

export type Withdrawn = PermissionType | "trusted" | "unjailed";

export function noteWithdrawal({ events }: Store, pluginId: string, what: Withdrawn): void {
  events.append({ type: "authority.withdrawn", pluginId, data: { what } });
}

/** From every version of the plugin. */
export function withdrawnSince({ events }: Store, pluginId: string, since: number): Set<Withdrawn> {
  const found = everyItem((page) => events.list({ ...page, type: "authority.withdrawn", pluginId, since }));
  return new Set(Array.from(found, ({ data }) => data.what as Withdrawn));
}
