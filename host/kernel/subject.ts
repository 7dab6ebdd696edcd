// Which code the operator means by an id, and what has been decided about it.
import { GloveboxError } from "../../src/errors.ts";
import type { Manifest } from "../../src/formats/manifest.ts";
import { Authority, noDecisions } from "../authority/authority.ts";
import type { Grant } from "../authority/grants.ts";
import { deserializeBundle } from "../packages/index.ts";
import { manifestOf } from "../registry/entries.ts";
import { currentVersion, nextVersion } from "../registry/lifecycle.ts";
import { readSetup } from "../runs/setup.ts";
import { givenTo, type StoredPlugin } from "../runs/stored-plugins.ts";
import type { StoredRun } from "../store/index.ts";
import { everyItem, type Pin } from "../store/index.ts";
import { collect, inTurns } from "../store/turns.ts";
import type { Core } from "./core.ts";

export interface VersionOption {
  /** Default: the version that serves, or else the one that `enable` would load. */
  version?: string;
}

export interface DigestOption {
  /** The code that the operator was shown. If the plugin has other code by now, nothing changes. */
  digest?: string;
}

/** All that one package may do. It holds no secret's value. */
export interface PluginAuthority {
  id: string;
  version: string;
  digest: string;
  grants: Grant[];
  trusted: boolean;
  unjailed: boolean;
  /** Set by `plugins.python()`. */
  python?: string;
  /** Only if it is. */
  confidential?: { shareWith: string[] };
  secrets: { name: string; hosts: string[]; isSet: boolean }[];
  resources: { name: string; sha256: string; isSupplied: boolean }[];
}

/** @internal */
export interface Subject extends Pin {
  manifest: Manifest;
  authority: Authority;
}

/** @internal */
export async function subjectOf({ store, registry }: Core, id: string, version?: string): Promise<Subject> {
  if (typeof id !== "string") throw new GloveboxError("INVALID_INPUT", "A plugin's id must be text.");
  registry.requireOwn(id);
  const plugin = registry.names.plugin(id);
  const live = version === undefined || version === plugin?.manifest.version ? plugin : undefined;
  if (live && (live.ready || live.spec.origin !== "installed")) {
    const { manifest, authority } = await live.prepare();
    return { id, digest: authority.digest, manifest, authority };
  }
  // The store knows an installed plugin's digest, so it need not be bundled.
  const install = store.installs.get(id);
  const stored = store.installs.version(id, version ?? live?.manifest.version ?? nextVersion(install));
  const [manifest, { digest }] = [manifestOf(stored), stored];
  const authority = new Authority(manifest, digest, live?.spec.decisions ?? noDecisions(), store);
  return { id, digest, manifest, authority };
}

/** A yes is for the code that was shown, however long the operator took to give it. @internal */
export function requireShown<Code extends Pin>(code: Code, { digest }: DigestOption): Code {
  if (digest === undefined || digest === code.digest) return code;
  throw changedSinceShown(code.id);
}

/** @internal */
export function changedSinceShown(id: string): GloveboxError {
  return new GloveboxError("CONFLICT", `${id} has changed since it was shown. Read what it asks for again.`);
}

/** The version that `show` describes: while the plugin is disabled, the one that served last. @internal */
export function shownVersion({ store, registry }: Core, id: string): string | undefined {
  const install = typeof id === "string" && !registry.names.plugin(id) && store.installs.find(id);
  return install ? currentVersion(install) : undefined;
}

/** As `subjectOf`, but also a plugin that only a run holds, which could resume with what it was given. @internal */
export async function holderOf(core: Core, id: string, version?: string): Promise<Subject> {
  const { store, registry } = core;
  if (typeof id !== "string" || registry.names.plugin(id) || store.installs.find(id))
    return subjectOf(core, id, version);
  const runs = everyItem((page) => store.runs.list(page));
  const ifHolding = (run: StoredRun) =>
    run.endedAt === undefined && run.plugins.some(({ plugin }) => plugin === id) && run;
  for (const run of await inTurns(collect(runs, ifHolding))) {
    if (!run) continue;
    const stored = readSetup(store, run.id).plugins.find((each) => each.id === id) as StoredPlugin;
    const { manifest, digest } = deserializeBundle(await store.content.read(stored.bundle));
    const authority = new Authority(manifest, digest, givenTo(stored, run.startedAt, store), store);
    return { id, digest, manifest, authority };
  }
  return subjectOf(core, id, version);
}

/** @internal */
export function describeAuthority({ id, digest, manifest, authority }: Subject): PluginAuthority {
  return structuredClone({
    id,
    version: manifest.version,
    digest,
    grants: authority.grants,
    trusted: authority.trusted,
    unjailed: authority.unjailed,
    ...(authority.python && { python: authority.python }),
    ...(authority.confidential && { confidential: { shareWith: authority.confidential } }),
    secrets: Object.entries(manifest.secrets).map(([name, { hosts }]) => ({
      name,
      hosts,
      isSet: authority.hasSecret(name),
    })),
    resources: Object.entries(manifest.resources).map(([name, { sha256 }]) => ({
      name,
      sha256,
      isSupplied: authority.resource(name) !== undefined,
    })),
  });
}
