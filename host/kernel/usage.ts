// What a tenant reads about itself.
import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { optionalText, optionsOf, readOptions, wholeNumber } from "../../src/formats/options.ts";
import { usageGroups } from "../services/stores/places.ts";
import type { Page } from "../store/index.ts";
import type { LogEntry } from "../store/tenant-log.ts";
import { type Counts, noCounts } from "../store/tenant-usage.ts";
import type { Core } from "./core.ts";

export type { LogEntry };

export interface Amounts extends Counts {
  /** As of now, whatever `since` is. */
  storedBytes: number;
}

export interface Usage extends Amounts {
  /** By id. What the application itself stored counts only in the total. */
  plugins: Record<string, Amounts>;
}

export interface UsageOptions {
  /** A date, ISO 8601 text, or milliseconds since 1970. Default: the beginning. */
  since?: Date | string | number;
}

export interface LogOptions {
  pluginId?: string;
  /** The `next` of the page before. */
  cursor?: number;
  /** Default: 100. */
  limit?: number;
}

const ISO = z.union([z.iso.date(), z.iso.datetime({ offset: true })]);
const isTime = (value: unknown) => z.union([z.date(), z.int().min(0), ISO]).safeParse(value).success;
const USAGE = optionsOf({
  since: z
    .custom<Date | string | number>(
      isTime,
      "must be a date such as 2027-01-31, or a time with its zone such as 2027-01-31T09:00:00Z.",
    )
    .optional(),
});
const LOGS = optionsOf({ pluginId: optionalText, cursor: wholeNumber(0), limit: wholeNumber(1) });

function onlyForTenants(what: string): GloveboxError {
  return new GloveboxError("INVALID_INPUT", `Only a tenant has ${what}. Name one, as with --tenant ID.`);
}

/** @internal */
export async function usage({ store, registry }: Core, options: UsageOptions): Promise<Usage> {
  const { since = 0 } = readOptions(USAGE, options, "usage()");
  if (!store.tenantUsage) throw onlyForTenants("usage");
  await store.usage.flush();
  const counts = await store.tenantUsage.read(new Date(since).getTime());
  const stored = store.usage.byPlugin();
  const all = { ...noCounts(), storedBytes: store.usage.total() };
  const plugins = [...new Set([...counts.keys(), ...stored.keys()])].sort().map((id) => {
    const own = counts.get(id) ?? noCounts();
    for (const what of Object.keys(own) as (keyof Counts)[]) all[what] += own[what];
    const keys = [
      registry.plugin(id)?.spec.storeKey ?? [],
      store.installs.versions(id).map(({ usedKeys }) => usedKeys),
    ];
    const files = store.usage.ofGroups([...new Set(keys.flat(2))].flatMap(usageGroups));
    return [id, { ...own, storedBytes: (stored.get(id) ?? 0) + files }];
  });
  return { ...all, plugins: Object.fromEntries(plugins) };
}

/** @internal */
export async function logs({ store }: Core, options: LogOptions): Promise<Page<LogEntry>> {
  const query = readOptions(LOGS, options, "logs()");
  if (!store.tenant) throw onlyForTenants("stored logs");
  return store.tenantLog.page(query);
}
