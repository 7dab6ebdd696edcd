// A run's plugins, as they are stored and brought back. Authority comes back less what was revoked since.
import { GloveboxError } from "../../src/errors.ts";
import { stricter } from "../authority/confidential.ts";
import type { Decisions, Given } from "../authority/revocation.ts";
import { deserializeBundle } from "../packages/index.ts";
import type { LoadedPlugin, PluginSpec, PreparedPlugin } from "../registry/plugin.ts";
import type { Registry } from "../registry/registry.ts";
import type { ContentRef, Store } from "../store/index.ts";

export interface StoredPlugin extends Pick<PluginSpec, "origin" | "path" | "settings" | "storeKey"> {
  id: string;
  digest: string;
  bundle: ContentRef;
  /** What was given by flag or in code. Stored decisions are not copied, but read afresh. */
  given: Omit<Decisions, "secrets"> & { asOf?: number };
  /** The names of the secrets that were given. Their values are never stored with a run. */
  secrets: string[];
  /** It was the kernel's plugin, and the run added nothing to it. */
  isKernels: boolean;
}

export function describePlugin({ spec, ready }: LoadedPlugin, bundle: ContentRef, isOwn: boolean): StoredPlugin {
  const { origin, path, settings, storeKey } = spec;
  const { producer, authority } = ready as PreparedPlugin;
  const { secrets, ...given } = authority.given;
  const identity = { id: producer.plugin, digest: producer.digest };
  return {
    ...identity,
    bundle,
    origin,
    path,
    settings,
    storeKey,
    given,
    secrets: [...secrets.keys()],
    isKernels: !isOwn,
  };
}

/** `since` is when the run was created. */
export async function restorePlugin(
  stored: StoredPlugin,
  since: number,
  store: Store,
  registry: Registry,
): Promise<LoadedPlugin> {
  const { id, origin, path, settings, storeKey } = stored;
  const twin = registry.names.plugin(id);
  if (origin === "installed" && twin?.spec.storeKey !== storeKey) {
    const problem = `The run needs ${id}, which has since been disabled or removed`;
    throw new GloveboxError("UNAVAILABLE", `${problem}. Enable it with: glovebox plugins enable ${id}`);
  }
  const bundle = deserializeBundle(await store.content.read(stored.bundle));
  // Where this kernel has the very same plugin, what it gives now takes the place of what a kernel gave then.
  const now = stored.isKernels && twin?.spec.storeKey === storeKey && (await twin.prepare().catch(() => undefined));
  const decisions = now && now.producer.digest === stored.digest ? now.authority.given : givenTo(stored, since, store);
  const { manifest } = bundle;
  return registry.opener.exactly({
    manifest,
    origin,
    path,
    settings,
    storeKey,
    decisions: { ...decisions, confidential: stricter(stored.given.confidential, twin?.spec.decisions.confidential) },
    digest: stored.digest,
    build: async () => bundle,
  });
}

export function givenTo({ given }: StoredPlugin, since: number, store: Store): Given {
  return { ...given, secrets: new Map(), asOf: given.asOf ?? store.revocations.latestBefore(since) };
}

export function requireSecrets({ id, secrets }: StoredPlugin, { authority }: PreparedPlugin): void {
  const name = secrets.find((each) => authority.secret(each) === undefined);
  if (name === undefined) return;
  const problem = `The run was given the secret ${name} of ${id}, and secrets are not stored with a run`;
  throw new GloveboxError("PERMISSION_DENIED", `${problem}. Give it again with --secret ${id}=${name}=ENV_VAR.`);
}
