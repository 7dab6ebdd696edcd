import * as z from "zod";
import { PLUGIN_TYPES } from "../../src/formats/manifest-shape.ts";
import {
  NO_OPTIONS,
  type NoOptions,
  optionalFlag,
  optionalText,
  optionsOf,
  readOptions,
} from "../../src/formats/options.ts";
import type { PermissionType } from "../../src/metadata/enums.ts";
import type { Grantee } from "../authority/revocation.ts";
import { requireOperator } from "../authority/tenancy.ts";
import { type PackageSource, pack } from "../packages/index.ts";
import type { LoadOptions } from "../registry/entries.ts";
import { packageOptions } from "../runtimes/index.ts";
import { change, describeStep, type EffectsOption, type PluginChange } from "./changing.ts";
import { type ConfidentialOptions, setConfidential } from "./confidential.ts";
import type { Core } from "./core.ts";
import {
  choosePython,
  decide,
  grant,
  type ResourceSource,
  type RevokeOptions,
  revoke,
  type SwitchOptions,
  supply,
} from "./deciding.ts";
import { type EnabledPlugin, type EnableOptions, enable, rollback } from "./enabling.ts";
import { loadHandle, type PluginHandle } from "./handle.ts";
import { type InstalledPlugin, install } from "./installing.ts";
import { list, type PluginFilter, type PluginSummary } from "./listing.ts";
import { type PluginDetails, show } from "./showing.ts";
import type { DigestOption, PluginAuthority, VersionOption } from "./subject.ts";
import type { WrapOptions, WrappedPlugin } from "./wrapping.ts";

export type { ToolChange } from "../../src/formats/server.ts";
export type { Grantee } from "../authority/revocation.ts";
export type { PluginRequest } from "../registry/requests.ts";
export type { EffectsOption, PluginChange, PluginCommand } from "./changing.ts";
export type { ConfidentialOptions, LiftedMark } from "./confidential.ts";
export type { ResourceSource, RevokeOptions, SwitchOptions } from "./deciding.ts";
export type { EnabledPlugin, EnableOptions } from "./enabling.ts";
export type { InstalledPlugin } from "./installing.ts";
export type { PluginFilter, PluginSummary } from "./listing.ts";
export type { PermissionTally, PluginDetails, VersionAuthority } from "./showing.ts";
export type { DigestOption, PluginAuthority, VersionOption } from "./subject.ts";
export type { PluginUpdate } from "./update.ts";
export type { WrapOptions, WrappedPlugin } from "./wrapping.ts";

const CODE = { version: optionalText, digest: optionalText };
const GRANTEE = { userId: optionalText, sessionId: optionalText };
const effects = z.array(z.string()).optional();
const ENABLE = optionsOf({ keepAuthority: optionalFlag, ...CODE, effects });
const SHOWN = optionsOf({ digest: optionalText, effects });
const AGREED = optionsOf({ effects });
const LIST = optionsOf({ tag: optionalText, type: z.enum(PLUGIN_TYPES).optional() });
const GRANT = optionsOf({ ...GRANTEE, ...CODE, effects });
const REVOKE = optionsOf({ ...GRANTEE, exactly: optionalFlag, targets: z.array(z.string()).optional() });
const SWITCH = optionsOf({ off: optionalFlag, ...CODE });

/** A method for each `glovebox plugins` command. All but `load` and `pack` give plain JSON. */
export class Plugins {
  readonly #core: Core;

  /** @internal */
  constructor(core: Core) {
    this.#core = core;
  }

  /** Checks and bundles a path, ZIP bytes or `{ files }`. None of its code runs before the first call. */
  load(source: PackageSource, options: LoadOptions = {}): Promise<PluginHandle> {
    return loadHandle(this.#core, source, options);
  }

  /** Checks a path, ZIP bytes or `{ files }`, and stores a copy that waits for `enable`. It runs none of its code. */
  async install(
    source: PackageSource,
    options: NoOptions = {},
  ): Promise<InstalledPlugin & Pick<PluginChange, "effects">> {
    readOptions(NO_OPTIONS, options, "plugins.install()");
    return install(this.#core, source);
  }

  /** Installs and enables an MCP server, from `npm:NAME@VERSION` or a folder. It runs once, in the jail, to list its tools. */
  async wrap(id: string, source: string, options: WrapOptions = {}): Promise<WrappedPlugin> {
    requireOperator(this.#core.store, "wrap a server");
    return (await import("./wrapping.ts")).wrap(this.#core, id, source, options);
  }

  /**
   * Starts the waiting version, and lets it serve if that works. New code has no grants, secrets, trust or stored
   * data, unless `keepAuthority` passes on those of the version that it replaces.
   */
  async enable(id: string, options: EnableOptions = {}): Promise<EnabledPlugin> {
    return enable(this.#core, id, readOptions(ENABLE, options, "plugins.enable()"));
  }

  /** Calls in flight finish. Its decisions and data are kept. */
  async disable(id: string, options: EffectsOption = {}): Promise<PluginChange> {
    return describeStep(await change(this.#core, id, "disable", readOptions(AGREED, options, "plugins.disable()")));
  }

  /** Drops the version that waits for `enable`. One that has served before stays installed, with its data. */
  async discard(id: string, options: DigestOption & EffectsOption = {}): Promise<PluginChange> {
    return describeStep(await change(this.#core, id, "discard", readOptions(SHOWN, options, "plugins.discard()")));
  }

  /** Enables the version that served before, with the decisions and data that it had. Each call goes further back. */
  async rollback(id: string, options: DigestOption & EffectsOption = {}): Promise<EnabledPlugin> {
    return rollback(this.#core, id, readOptions(SHOWN, options, "plugins.rollback()"));
  }

  /** Erases every version, with its decisions and stored data. */
  async remove(
    id: string,
    options: EffectsOption = {},
  ): Promise<{ id: string; versions: string[]; effects: string[] }> {
    const taken = await change(this.#core, id, "remove", readOptions(AGREED, options, "plugins.remove()"));
    return { id, versions: taken.before.versions.map(({ version }) => version), effects: describeStep(taken).effects };
  }

  /** Built-in plugins, installed ones, and those given at opening, in order of id. */
  async list(filter: PluginFilter = {}): Promise<PluginSummary[]> {
    return list(this.#core, readOptions(LIST, filter, "plugins.list()"));
  }

  async show(id: string, options: NoOptions = {}): Promise<PluginDetails> {
    readOptions(NO_OPTIONS, options, "plugins.show()");
    return show(this.#core, id);
  }

  /** With no `targets`, it covers all that the manifest declares. */
  async grant(
    id: string,
    permission: PermissionType,
    targets?: string | string[],
    options: Grantee & VersionOption & DigestOption & EffectsOption = {},
  ): Promise<PluginAuthority> {
    const { version, digest, effects, ...grantee } = readOptions(GRANT, options, "plugins.grant()");
    const listed = typeof targets === "string" ? [targets] : targets;
    return grant(this.#core, id, { permission, targets: listed, ...grantee }, { version, digest, effects });
  }

  /** Ends the permission's grants for every version, or only those that were made to one user or session, or one. */
  async revoke(id: string, permission: PermissionType, only: RevokeOptions = {}): Promise<PluginAuthority> {
    return revoke(this.#core, id, permission, readOptions(REVOKE, only, "plugins.revoke()"));
  }

  /** Lets an evaluator see private data. */
  async trust(id: string, options: SwitchOptions = {}): Promise<PluginAuthority> {
    return decide(this.#core, id, "trusted", readOptions(SWITCH, options, "plugins.trust()"));
  }

  /** Lets it run with no jail. */
  async unjail(id: string, options: SwitchOptions = {}): Promise<PluginAuthority> {
    return decide(this.#core, id, "unjailed", readOptions(SWITCH, options, "plugins.unjail()"));
  }

  /** Once a scope has had anything from it, no other plugin can carry data out of that scope. It holds for every version. */
  confidential(id: string, options: ConfidentialOptions = {}): Promise<PluginAuthority> {
    return setConfidential(this.#core, id, options);
  }

  /** Stores the Python for a plugin: an interpreter, or a virtualenv's or conda environment's folder. `null` removes it. */
  async python(id: string, path: string | null, options: NoOptions = {}): Promise<PluginAuthority> {
    readOptions(NO_OPTIONS, options, "plugins.python()");
    return choosePython(this.#core, id, path);
  }

  /** Stores one of the manifest's `resources`, if it has the hash that the manifest gives. */
  async supply(id: string, name: string, file: ResourceSource, options: NoOptions = {}): Promise<PluginAuthority> {
    readOptions(NO_OPTIONS, options, "plugins.supply()");
    return supply(this.#core, id, name, file);
  }

  /** The bytes of a ZIP that needs nothing installed. */
  async pack(dir: string, options: NoOptions = {}): Promise<Uint8Array> {
    readOptions(NO_OPTIONS, options, "plugins.pack()");
    return pack(dir, packageOptions(this.#core.store, this.#core.limits));
  }
}
