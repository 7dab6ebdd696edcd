import type { Command } from "commander";
import type { Kernel, PluginFilter } from "../../kernel/index.ts";
import {
  describeChange,
  describeDetails,
  describeEnabled,
  describeInstalled,
  describeList,
  type Ways,
} from "../describe-plugins.ts";
import { withExamples } from "../flags.ts";
import { withKernel } from "../open.ts";
import type { Output } from "../output.ts";
import { addDecisions } from "./decisions.ts";

export function addPlugins(program: Command, output: Output): void {
  const group = program.command("plugins").description("install plugins, and decide what they may do");
  withExamples(group, "plugins install weather.zip", "plugins enable acme.weather");
  addViews(group, output);
  addLifecycle(group, output);
  addDecisions(group, output);
}

/** What each way of enabling a waiting update would do. */
async function waysToEnable({ inspect }: Kernel, id: string, version: string): Promise<Ways> {
  const way = (keepAuthority: boolean) => inspect.plan(id, { command: "enable", version, keepAuthority });
  return { fresh: await way(false), keeping: await way(true) };
}

function addViews(group: Command, output: Output): void {
  const list = group.command("list").description("list plugins, with their status, calls, latency and cost");
  withExamples(list, "plugins list --type evaluator")
    .option("--tag <tag>", "only those with this tag")
    .option("--type <type>", "only those of this type")
    .action((filter: PluginFilter) =>
      withKernel(list, output, { engine: false }, async ({ plugins }) => {
        const found = await plugins.list(filter);
        output.result(found, () => describeList(output, found));
      }),
    );

  const show = group.command("show <id>").description("show what a plugin declares, was granted and has used");
  withExamples(show, "plugins show acme.weather").action((id: string) =>
    withKernel(show, output, { engine: false }, async (kernel) => {
      const details = await kernel.plugins.show(id);
      const ways = details.pending ? await waysToEnable(kernel, id, details.pending.version) : undefined;
      output.result(details, () => describeDetails(output, details, ways));
    }),
  );
}

function addLifecycle(group: Command, output: Output): void {
  const install = group.command("install <zip|dir>").description("check and store a plugin, running none of its code");
  withExamples(install, "plugins install weather.zip").action((source: string) =>
    withKernel(install, output, { engine: false }, async (kernel) => {
      const installed = await kernel.plugins.install(source);
      const ways = installed.update ? await waysToEnable(kernel, installed.id, installed.version) : undefined;
      output.result(installed, () => describeInstalled(output, installed, ways));
    }),
  );

  const enable = group.command("enable <id>").description("start the installed version, and let it serve");
  withExamples(enable, "plugins enable acme.weather", "plugins enable acme.weather --keep-authority")
    .option("--keep-authority", "give an update the old version's grants, secrets, trust and stored data")
    .option("--for-version <version>", "enable this installed version, and not the one that waits")
    .action((id: string, { keepAuthority, forVersion }: { keepAuthority?: boolean; forVersion?: string }) =>
      withKernel(enable, output, {}, async ({ plugins }) => {
        const enabled = await plugins.enable(id, { keepAuthority, version: forVersion });
        const details = await plugins.show(id);
        output.result(enabled, () => describeEnabled(output, enabled, details));
      }),
    );

  const disable = group.command("disable <id>").description("stop serving a plugin, but keep its grants and data");
  withExamples(disable, "plugins disable acme.weather").action((id: string) =>
    withKernel(disable, output, { engine: false }, async ({ plugins }) => {
      const disabled = await plugins.disable(id);
      output.result(disabled, () => describeChange(output, `Disabled ${id}.`, disabled));
    }),
  );

  const discard = group.command("discard <id>").description("drop the version that waits to be enabled");
  withExamples(discard, "plugins discard acme.weather").action((id: string) =>
    withKernel(discard, output, { engine: false }, async ({ plugins }) => {
      const discarded = await plugins.discard(id);
      output.result(discarded, () => describeChange(output, `Discarded ${id} ${discarded.version}.`, discarded));
    }),
  );

  const rollback = group.command("rollback <id>").description("go back to the version that served before");
  withExamples(rollback, "plugins rollback acme.weather").action((id: string) =>
    withKernel(rollback, output, {}, async ({ plugins }) => {
      const enabled = await plugins.rollback(id);
      const details = await plugins.show(id);
      output.result(enabled, () => describeEnabled(output, enabled, details));
    }),
  );

  const remove = group.command("remove <id>").description("erase every version, with its grants, secrets and data");
  withExamples(remove, "plugins remove acme.weather").action((id: string) =>
    withKernel(remove, output, { engine: false }, async ({ plugins }) => {
      const removed = await plugins.remove(id);
      output.result(removed, () => describeChange(output, `Removed ${id}.`, removed));
    }),
  );
}
