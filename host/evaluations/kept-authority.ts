// An evaluation runs the code that it was made with, so it needs the authority of that code, and not an update's.
import { GloveboxError } from "../../src/errors.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { Authority } from "../authority/authority.ts";
import { withdrawnSince } from "../authority/withdrawals.ts";
import type { Ready } from "../registry/plugin.ts";
import { type Evaluation, everyItem, type Store } from "../store/index.ts";

/** `serving` is the evaluator as it is now, and `manifest` that of the kept code. Throws if its trust was withdrawn. */
export function keptAuthority(store: Store, evaluation: Evaluation, manifest: Manifest, serving: Ready): Authority {
  const { plugin: id, version, digest } = evaluation.plugin;
  if (digest === serving.producer.digest) return serving.authority;
  // The code had trust when the evaluation was made, perhaps by a flag, which leaves nothing in the store.
  const query = { type: "trust.removed", pluginId: id, since: evaluation.createdAt };
  const removals = [...everyItem((page) => store.events.list({ ...page, ...query }))];
  const isRemoved = removals.some(({ data }) => data.digest === digest);
  const trusted = !isRemoved && !withdrawnSince(store, id, evaluation.createdAt).has("trusted");
  const given = { grants: [], trusted, unjailed: serving.authority.given.unjailed, secrets: new Map() };
  const authority = new Authority(manifest, digest, given, store);
  if (authority.trusted) return authority;
  throw new GloveboxError(
    "NOT_TRUSTED",
    `The evaluation ${evaluation.id} is marked by ${id} ${version}, and trust in that code was withdrawn.\n` +
      `Make a new evaluation, or trust that version again with: glovebox plugins trust ${id} --for-version ${version}`,
  );
}
