import * as z from "zod";
import { NO_OPTIONS, type NoOptions, optionsOf, readOptions, wholeNumber } from "../../src/formats/options.ts";
import { PERMISSIONS } from "../../src/metadata/enums.ts";
import type { JsonObject } from "../../src/values/json.ts";
import { readTenantId } from "../../src/values/scope.ts";
import { requireOperator } from "../authority/tenancy.ts";
import { everyItem } from "../store/index.ts";
import type { Quota, TenantSettings } from "../store/tenancy.ts";
import type { StoredTenant } from "../store/tenants.ts";
import { collect, inTurns } from "../store/turns.ts";
import type { Core } from "./core.ts";
import type { OpenTenants } from "./open-tenants.ts";

export type { Quota, TenantSettings };

export interface TenantInfo extends TenantSettings {
  id: string;
  /** ISO 8601. */
  createdAt: string;
}

const QUOTA = optionsOf({
  calls: wholeNumber(0),
  cpuMs: wholeNumber(0),
  per: z.enum(["minute", "day", "month"]).optional(),
  storedBytes: wholeNumber(0),
}).refine(
  ({ calls, cpuMs, per }) => per !== undefined || (calls ?? cpuMs) === undefined,
  "needs per, the period that calls and cpuMs are counted over: minute, day or month.",
);

const SETTINGS = optionsOf({
  quota: QUOTA.optional(),
  mayGrant: z.array(z.enum(PERMISSIONS)).optional(),
  plugins: z.array(z.string()).optional(),
});

const infoOf = ({ createdAt, ...tenant }: StoredTenant): TenantInfo => ({
  ...tenant,
  createdAt: new Date(createdAt).toISOString(),
});

/** The operator's decisions about tenants. */
export class Tenants {
  readonly #core: Core;
  readonly #open: OpenTenants<unknown>;

  /** @internal */
  constructor(core: Core, open: OpenTenants<unknown>) {
    this.#core = core;
    this.#open = open;
  }

  /** Each setting that is given replaces the old one, and holds from the tenant's next call in every kernel. */
  async set(id: string, settings: Partial<TenantSettings> = {}): Promise<TenantInfo> {
    const { store, registry } = this.#operator();
    const changes: JsonObject = JSON.parse(JSON.stringify(readOptions(SETTINGS, settings, "tenants.set()")));
    return this.#open.using(readTenantId(id), async (_, { store: own }) => {
      await store.write(() => store.tenants.set(id, changes));
      // In its own log, which goes when it does.
      await own.write(() => own.events.append({ type: "tenant.set", data: changes }));
      await registry.announce();
      return infoOf(store.tenants.find(id) as StoredTenant);
    });
  }

  /** Oldest first. */
  async list(options: NoOptions = {}): Promise<TenantInfo[]> {
    readOptions(NO_OPTIONS, options, "tenants.list()");
    const { store } = this.#operator();
    const all = everyItem((page) => store.tenants.list(page));
    return inTurns(collect(all, infoOf));
  }

  /** Ends its calls in every kernel, and erases all that is kept of it. */
  async remove(id: string, options: NoOptions = {}): Promise<void> {
    readOptions(NO_OPTIONS, options, "tenants.remove()");
    this.#operator();
    await this.#open.remove(readTenantId(id));
  }

  #operator(): Core {
    requireOperator(this.#core.store, "manage tenants");
    return this.#core;
  }
}
