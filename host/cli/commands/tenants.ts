import type { Command } from "commander";
import { GloveboxError } from "../../../src/errors.ts";
import { quote } from "../../../src/formats/wording.ts";
import { Kernel, type PermissionType, type Quota, type Tenant, type TenantInfo } from "../../kernel/index.ts";
import { readInputFlag, withExamples } from "../flags.ts";
import { withKernel } from "../open.ts";
import type { Output } from "../output.ts";

interface SetFlags {
  quota?: string;
  mayGrant?: string[];
  plugins?: string[];
}

const commaList = (text: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...text.split(",").flatMap((each) => each.trim() || []),
];

export function addTenants(program: Command, output: Output): void {
  const group = program.command("tenants").description("set what customers may do, list them, and erase one");
  withExamples(group, "tenants list");
  const describe = (tenants: TenantInfo[]) =>
    output.table(
      ["ID", "QUOTA", "MAY GRANT", "OPERATOR'S PLUGINS"],
      tenants.map(({ id, quota, mayGrant, plugins }) => [id, quotaText(quota), mayGrant.join(","), plugins.join(",")]),
    );

  const set = group
    .command("set <id>")
    .description("change a tenant's settings; each flag replaces its old value")
    .option("--quota <json|@file>", "calls, cpu_ms, per (minute, day or month) and stored_bytes; {} for none")
    .option("--may-grant <permissions>", "those that it may grant its own plugins, with commas", commaList)
    .option("--plugins <ids>", "the operator's plugins that it may call, with commas", commaList);
  withExamples(set, `tenants set acme --may-grant network_access --quota '{"calls":1000,"per":"day"}'`);
  set.action(async (id: string, flags: SetFlags) => {
    const quota = flags.quota === undefined ? undefined : camelCase(await readInputFlag(flags.quota, "--quota"));
    const settings = { quota, mayGrant: flags.mayGrant as PermissionType[] | undefined, plugins: flags.plugins };
    await withKernel(set, output, { engine: false }, async ({ tenants }) => {
      const tenant = await tenants.set(id, settings);
      output.result(tenant, () => describe([tenant]));
    });
  });

  const list = withExamples(group.command("list").description("list tenants, oldest first"), "tenants list");
  list.action(() =>
    withKernel(list, output, { engine: false }, async ({ tenants }) => {
      const all = await tenants.list();
      output.result(all, () => describe(all));
    }),
  );

  const usage = group
    .command("usage <id>")
    .description("show what a tenant has used, by plugin")
    .option("--since <time>", "a date, or a time with its zone (default: the beginning)");
  withExamples(usage, "tenants usage acme --since 2027-01-01").action((id: string, { since }: { since?: string }) =>
    withKernel(usage, output, { engine: false }, async (kernel) => {
      const used = await existing(kernel, id).usage({ since });
      const rows = [...Object.entries(used.plugins), ["In all", used] as const].map(([name, each]) =>
        [name, each.calls, each.cpuMs, each.storedBytes, each.fetchBytes, each.llmTokens].map(String),
      );
      output.result(used, () => output.table(["PLUGIN", "CALLS", "CPU MS", "STORED", "FETCHED", "TOKENS"], rows));
    }),
  );

  const logs = group
    .command("logs <id>")
    .description("show a tenant's recent logs and failures, newest first")
    .option("--plugin <id>", "only this plugin's")
    .option("--cursor <next>", "go on where the page before ended", Number);
  withExamples(logs, "tenants logs acme").action((id: string, flags: { plugin?: string; cursor?: number }) =>
    withKernel(logs, output, { engine: false }, async (kernel) => {
      const page = await existing(kernel, id).logs({ pluginId: flags.plugin, cursor: flags.cursor });
      output.result(page, () => {
        for (const { time, pluginId, level, code, message } of page.items)
          output.line(`${new Date(time).toISOString()} ${pluginId} ${code ?? level}: ${message}`);
        if (page.next !== undefined) output.note(`For older ones, add: --cursor ${page.next}`);
      });
    }),
  );

  const remove = group.command("remove <id>").description("erase a tenant, with its plugins, users and data");
  withExamples(remove, "tenants remove acme").action((id: string) =>
    withKernel(remove, output, { engine: false }, async ({ tenants }) => {
      await tenants.remove(id);
      output.result({ removed: id }, () => output.line(`Nothing is kept of ${id}.`));
    }),
  );
}

/** Reading about a misspelt or removed tenant must not make it. */
function existing(kernel: Kernel, id: string): Tenant {
  const tenant = kernel.tenant(id);
  if (Kernel.coreOf(kernel).store.tenants.find(id)) return tenant;
  throw new GloveboxError("NOT_FOUND", `There is no tenant ${quote(id)}. See them with: glovebox tenants list`);
}

function camelCase(fields: Record<string, unknown>): Quota {
  const rename = (key: string) => key.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [rename(key), value]));
}

function quotaText({ calls, cpuMs, per, storedBytes }: Quota): string {
  const parts = [
    [calls, `calls a ${per}`],
    [cpuMs, `ms of CPU a ${per}`],
    [storedBytes, "bytes stored"],
  ];
  return parts.flatMap(([most, what]) => (most === undefined ? [] : [`${most} ${what}`])).join(", ");
}
