// The operator's two decisions about confidential data.
import * as z from "zod";
import { optionalFlag, optionsOf, readOptions } from "../../src/formats/options.ts";
import { scopeOf } from "../../src/values/scope.ts";
import { readConfidential, SHARE_WITH } from "../authority/confidential.ts";
import type { Core } from "./core.ts";
import { describeAuthority, holderOf, type PluginAuthority, shownVersion } from "./subject.ts";

export interface ConfidentialOptions {
  /** The plugins that may carry its data out. It replaces the earlier list, also in scopes that are marked already. */
  shareWith?: string[];
  /** Its calls leave no more marks. Those that they have left stay. */
  off?: boolean;
}

/** A mark that `declassify` has lifted. */
export interface LiftedMark {
  pluginId: string;
  capability: string;
  /** Empty if it was on all of the user's sessions. */
  sessionId: string;
  time: number;
}

const CONFIDENTIAL = optionsOf({ shareWith: SHARE_WITH, off: optionalFlag }).refine(
  ({ off, shareWith }) => !off || shareWith.length === 0,
  "cannot both turn it off and name plugins to share with.",
);
const DECLASSIFY = optionsOf({ userId: z.string() });

/** @internal */
export async function setConfidential(core: Core, id: string, options: ConfidentialOptions): Promise<PluginAuthority> {
  const { off, shareWith } = readOptions(CONFIDENTIAL, options, "plugins.confidential()");
  const subject = await holderOf(core, id, shownVersion(core, id));
  const list = readConfidential(!off && { shareWith }, subject.manifest);
  await core.store.write(() => core.store.marks.setConfidential(id, list));
  await core.registry.announce();
  return describeAuthority(subject);
}

/** @internal */
export async function declassify({ store, registry }: Core, who: { userId: string }): Promise<LiftedMark[]> {
  const { userId } = scopeOf(readOptions(DECLASSIFY, who, "declassify()"));
  const lifted = await store.write(() => store.marks.lift(userId));
  await registry.announce();
  return lifted.map(({ pluginId, capability, sessionId, time }) => ({ pluginId, capability, sessionId, time }));
}
