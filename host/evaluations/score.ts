// Scoring with the code that an evaluation was made with. That code has its own authority and limits, not an update's.
import { GloveboxError } from "../../src/errors.ts";
import type { Capability, Manifest } from "../../src/formats/manifest.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import type { Rows } from "../../src/values/holdout.ts";
import { Authority } from "../authority/authority.ts";
import { requireTrust, requireWalls } from "../authority/guard.ts";
import { type Bundle, deserializeBundle } from "../packages/index.ts";
import type { PreparedPlugin, Route } from "../registry/plugin.ts";
import { settingsFor } from "../registry/settings.ts";
import type { ServiceEnvironment } from "../services/context.ts";
import type { Evaluation, Store } from "../store/index.ts";
import { type Disclosed, disclose } from "./disclose.ts";
import type { Private, SealedCall, SealedCalls } from "./sealed.ts";

/** An evaluation with its kept code, which may run. */
export interface Scorer extends Pick<SealedCall, "plugin" | "capability"> {
  evaluation: Evaluation;
}

export async function keptCode(store: Store, evaluation: Evaluation): Promise<[Bundle, Capability]> {
  const bundle = deserializeBundle(await store.content.read(evaluation.bundle));
  return [bundle, bundle.manifest.capabilities.find(({ id }) => id === evaluation.evaluator) as Capability];
}

/** `route` is the evaluator as it serves now. Throws unless both it and the kept code may see the targets. */
export async function scorerOf(environment: ServiceEnvironment, evaluation: Evaluation, route: Route): Promise<Scorer> {
  const { store, limits, walls } = environment;
  const serving = await route.plugin.prepare();
  requireTrust(serving.authority, "see an evaluation's targets");
  const isSameCode = serving.producer.digest === evaluation.plugin.digest;
  // A plugin from plugins.load() can claim any id, so compare digests instead.
  const isOwn =
    route.plugin.spec.origin === "loaded" ? isSameCode : serving.producer.plugin === evaluation.plugin.plugin;
  if (!isOwn || route.plugin.routes.get(evaluation.evaluator) !== route) {
    const owner = `${evaluation.evaluator} of ${evaluation.plugin.plugin}`;
    throw new GloveboxError("INVALID_INPUT", `The evaluation ${evaluation.id} is scored only by ${owner}. Call that.`);
  }

  const [bundle, capability] = await keptCode(store, evaluation);
  const { manifest } = bundle;
  const authority = isSameCode ? serving.authority : keptAuthority(store, evaluation, manifest);
  requireWalls(manifest, authority, walls());
  const own = isSameCode ? serving.settings : settingsFor(manifest, evaluation.limits ?? {}, limits);
  const settings = { ...own, priority: serving.settings.priority, custom: evaluation.config };
  const plugin: Omit<PreparedPlugin, "pool"> = {
    ...serving,
    manifest,
    bundle,
    authority,
    settings,
    producer: evaluation.plugin,
  };
  return { evaluation, capability, plugin };
}

function keptAuthority(store: Store, evaluation: Evaluation, manifest: Manifest): Authority {
  const { plugin: id, version, digest } = evaluation.plugin;
  // The code had trust when the evaluation was made, perhaps by a flag, which leaves nothing in the store.
  const asOf = evaluation.trustedAsOf ?? store.revocations.latestBefore(evaluation.createdAt);
  const given = { grants: [], trusted: true, unjailed: evaluation.unjailed, secrets: new Map(), asOf };
  const authority = new Authority(manifest, digest, given, store);
  if (authority.trusted) return authority;
  throw new GloveboxError(
    "NOT_TRUSTED",
    `The evaluation ${evaluation.id} is marked by ${id} ${version}, and trust in that code was withdrawn.\n` +
      `Make a new evaluation, or trust that version again with: glovebox plugins trust ${id} --for-version ${version}`,
  );
}

export interface Scoring extends Pick<SealedCall, "scope" | "timeoutMs" | "signal" | "onStart"> {
  rows: Rows;
  /** The submitted artifacts, and those that the evaluation fixes. */
  artifacts: Record<string, ArtifactRecord>;
}

/** Throws the kernel's own error if the evaluator never got a process. `keep` stores the outcome. */
export function score<T>(
  sealed: SealedCalls,
  { evaluation, capability, plugin }: Scorer,
  { rows, artifacts, ...call }: Scoring,
  keep: (disclosed: Disclosed, said: Private) => T | Promise<T>,
): Promise<T> {
  const { id, inputs, holdout } = evaluation;
  const targets = sealed.records(evaluation.targets);
  const facts = { artifacts, evaluation: { id, capability: capability.id, inputs, rows, holdout, targets } };
  const asked = { ...call, plugin, capability, facts, inputs: { ...inputs, evaluation_id: id } };
  return sealed.run({ ...asked, operation: "evaluate" }, (given) => {
    const { hasStarted, error, rowCounts } = given;
    if (error && !hasStarted) throw new GloveboxError(error.code, error.message);
    const said = holdout > 0 && !error && !rowCounts ? { ...given, ...NEVER_SELECTED } : given;
    return keep(disclose(capability, evaluation, said), said);
  });
}

const PROBLEM =
  "The evaluator declares holdout: true, but never called ctx.evaluation.select(), so it scored all rows.";
const NEVER_SELECTED = { error: { code: "INVALID_RESULT", message: PROBLEM }, detail: PROBLEM } as const;
