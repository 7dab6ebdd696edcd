import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { NO_OPTIONS, type NoOptions, optionsOf, readOptions, wholeNumber } from "../../src/formats/options.ts";
import { quote } from "../../src/formats/wording.ts";
import { PERMISSIONS } from "../../src/metadata/enums.ts";
import type { JsonObject } from "../../src/values/json.ts";
import { readTenantId } from "../../src/values/scope.ts";
import { requireOperator } from "../authority/tenancy.ts";
import { everyItem, type Page } from "../store/index.ts";
import type { Quota, TenantSettings } from "../store/tenancy.ts";
import { boundsOf } from "../store/tenant-usage.ts";
import type { StoredTenant } from "../store/tenants.ts";
import { collect, inTurns } from "../store/turns.ts";
import type { Core } from "./core.ts";
import type { OpenTenants } from "./open-tenants.ts";
import { type LogEntry, type LogOptions, logs, type Usage, usage } from "./usage.ts";

export type { Quota, TenantSettings };

export interface TenantInfo extends TenantSettings {
  id: string;
  /** ISO 8601. */
  createdAt: string;
}

export interface TenantDetails extends TenantInfo {
  /** Since it was created. */
  usage: Usage;
  /** Each amount that its quota limits. Calls and CPU are those of the current period. */
  spent: { name: (typeof LIMITED)[number]; used: number; limit: number }[];
  /** When that period ends, in ISO 8601. */
  resetsAt?: string;
}

const LIMITED = ["calls", "cpuMs", "storedBytes"] as const;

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

  /** Unlike `kernel.tenant(id).usage()`, it creates no tenant: an unknown one is `NOT_FOUND`. */
  async show(id: string, options: NoOptions = {}): Promise<TenantDetails> {
    readOptions(NO_OPTIONS, options, "tenants.show()");
    return this.#reading(id, async (core, tenant) => {
      const { quota } = tenant;
      const period = quota.per && boundsOf(quota.per, Date.now());
      const all = await usage(core, {});
      const now = period ? await usage(core, { since: period[0] }) : all;
      const spent = LIMITED.flatMap((name) => {
        const limit = quota[name];
        return limit === undefined ? [] : [{ name, used: now[name], limit }];
      });
      return { ...tenant, usage: all, spent, ...(period && { resetsAt: new Date(period[1]).toISOString() }) };
    });
  }

  /** As `kernel.tenant(id).logs()`, but it creates no tenant. */
  async logs(id: string, options: LogOptions = {}): Promise<Page<LogEntry>> {
    return this.#reading(id, (core) => logs(core, options));
  }

  /** Ends its calls in every kernel, and erases all that is kept of it. */
  async remove(id: string, options: NoOptions = {}): Promise<void> {
    readOptions(NO_OPTIONS, options, "tenants.remove()");
    this.#operator();
    await this.#open.remove(readTenantId(id));
  }

  #reading<T>(id: string, read: (core: Core, tenant: TenantInfo) => Promise<T>): Promise<T> {
    const { store } = this.#operator();
    const find = () => {
      const tenant = store.tenants.find(id);
      if (!tenant) throw new GloveboxError("NOT_FOUND", `There is no tenant ${quote(id)}. See: glovebox tenants list`);
      return infoOf(tenant);
    };
    return this.#open.using(readTenantId(id), (_, core) => read(core, find()), find);
  }

  #operator(): Core {
    requireOperator(this.#core.store, "manage tenants");
    return this.#core;
  }
}
