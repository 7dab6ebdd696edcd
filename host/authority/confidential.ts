// Confidential plugins: how the operator names one, and what a refusal says. The table in permissions.ts has the rule.
import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { exactly, id, list } from "../../src/formats/shape.ts";
import { shellWord } from "../../src/formats/wording.ts";
import type { Mark } from "../store/marks.ts";

/** `shareWith` names the plugins that keep their permissions in a scope that has had this one's data. */
export type ConfidentialOption = boolean | { shareWith?: string[] };

export const SHARE_WITH = list(id);
export const CONFIDENTIAL = z.union([z.boolean(), exactly({ shareWith: SHARE_WITH })], {
  error: "must be true, false, or { shareWith: [the ids of plugins] }.",
});

/** Gives whom the plugin shares with, or `undefined` if it is not confidential. */
export function readConfidential(option: ConfidentialOption | undefined, { id, type }: Manifest): string[] | undefined {
  if (!option) return undefined;
  if (type !== "evaluator") return [...new Set(option === true ? [] : option.shareWith)].sort();
  const why = "an evaluation already decides all that leaves it";
  throw new GloveboxError("INVALID_INPUT", `${id} is an evaluator, which cannot be confidential: ${why}.`);
}

/** Where it is said twice, both must allow an exception. */
export function stricter(first: string[] | undefined, second: string[] | undefined): string[] | undefined {
  return first && second ? first.filter((id) => second.includes(id)) : (first ?? second);
}

/** Names the read that caused the refusal, and the ways to go on. */
export function refusedByMark(id: string, action: string, mark: Mark): GloveboxError {
  const { userId, sessionId, runId, source, pluginId, capability, time, shareWith, tenantId } = mark;
  const who = `${tenantId === undefined ? "" : `--tenant ${shellWord(tenantId)} `}--user ${shellWord(userId)}`;
  const [whose, afresh] = runId
    ? ["this run", "Do that before the read, or in another run."]
    : sessionId
      ? ["this session", "Do that in a new session."]
      : ["this user", `Once the model has begun a new conversation, the operator can run: glovebox declassify ${who}`];
  const read = `${capability || "a call"}, at ${new Date(time).toISOString()}`;
  const flags = [...shareWith, id].map((each) => `--share-with ${each}`).join(" ");
  const always =
    source === pluginId && tenantId === undefined
      ? `\nTo allow it always: glovebox plugins confidential ${pluginId} ${flags} (in code, shareWith)`
      : "";
  const problem = `${id} may not ${action}: ${whose} has had data from the confidential plugin ${pluginId} (${read})`;
  return new GloveboxError("PERMISSION_DENIED", `${problem}.\n${afresh}${always}`);
}
