import { GloveboxError } from "../../src/errors.ts";
import {
  NO_OPTIONS,
  type NoOptions,
  optionalFlag,
  optionalText,
  optionsOf,
  readOptions,
} from "../../src/formats/options.ts";
import { quote, suggest } from "../../src/formats/wording.ts";
import { checkSecret } from "../authority/authority.ts";
import { replaceSecret, revokeSecret } from "../authority/revocation.ts";
import { requireOperator } from "../authority/tenancy.ts";
import type { Core } from "./core.ts";
import type { OpenTenants } from "./open-tenants.ts";
import {
  type DigestOption,
  describeAuthority,
  type PluginAuthority,
  requireShown,
  subjectOf,
  type VersionOption,
} from "./subject.ts";

const SET = optionsOf({ version: optionalText, digest: optionalText });
const LIST = optionsOf({ version: optionalText });
const ROTATE = optionsOf({ oldKey: optionalText, lost: optionalFlag });

/** Secrets go in, and no method gives one back. */
export class Secrets {
  readonly #core: Core;
  readonly #tenants: OpenTenants<unknown>;

  /** @internal */
  constructor(core: Core, tenants: OpenTenants<unknown>) {
    this.#core = core;
    this.#tenants = tenants;
  }

  /** Stores it for the plugin's code as it is now. */
  async set(
    id: string,
    name: string,
    value: string,
    options: VersionOption & DigestOption = {},
  ): Promise<PluginAuthority> {
    readOptions(SET, options, "secrets.set()");
    const subject = requireShown(await subjectOf(this.#core, id, options.version), options);
    checkSecret(subject.manifest, name, value);
    await this.#core.store.cipher.prepare?.();
    await this.#core.store.write(() => replaceSecret(this.#core.store, subject, name, value));
    return describeAuthority(subject);
  }

  /** The secrets that the plugin declares, and whether each is set. */
  async list(id: string, options: VersionOption = {}): Promise<PluginAuthority["secrets"]> {
    readOptions(LIST, options, "secrets.list()");
    return describeAuthority(await subjectOf(this.#core, id, options.version)).secrets;
  }

  /** Removes it from every version. */
  async remove(id: string, name: string, options: NoOptions = {}): Promise<PluginAuthority> {
    readOptions(NO_OPTIONS, options, "secrets.remove()");
    const { decisions } = this.#core.store;
    const declared = Object.keys((await subjectOf(this.#core, id)).manifest.secrets);
    if (!declared.includes(name) && !decisions.pins(id).some((pin) => decisions.get(pin).secrets.has(name))) {
      throw new GloveboxError("NOT_FOUND", `${id} has no secret called ${quote(name)}. ${suggest(name, declared)}`);
    }
    await this.#core.store.write(() => revokeSecret(this.#core.store, id, name));
    return describeAuthority(await subjectOf(this.#core, id));
  }

  /** Moves every secret from `oldKey` to `GLOVEBOX_SECRET_KEY`. With `lost`, it erases them, and the receipts' key. */
  async rotateKey(options: { oldKey?: string; lost?: boolean }): Promise<void> {
    const { oldKey, lost = false } = readOptions(ROTATE, options, "secrets.rotateKey()");
    requireOperator(this.#core.store, "rotate the key");
    if (oldKey && lost) throw new GloveboxError("INVALID_INPUT", "Give the old key, or say that it is lost. Not both.");
    await this.#core.store.rotateKey(oldKey, lost);
    if (!lost) return;
    const failures = await this.#tenants.each(({ store }) => store.dropLostSecrets().then(() => []));
    if (failures.length === 0) return;
    const problem = "The new key is in use, but some tenants' lost secrets still show as set. Run it again.";
    throw new GloveboxError("STORE_FAILED", [problem, ...failures].join("\n"));
  }
}
