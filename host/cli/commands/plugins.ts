import type { Command } from "commander";
import type { PluginFilter } from "../../kernel/index.ts";
import { describeDetails, describeEnabled, describeInstalled, describeList } from "../describe-plugins.ts";
import { withExamples } from "../flags.ts";
import { withKernel } from "../open.ts";
import type { Output } from "../output.ts";
import { addDecisions } from "./decisions.ts";
import { addPack } from "./pack.ts";
import { addSecrets } from "./secrets.ts";

export function addPlugins(program: Command, output: Output): void {
  const group = program.command("plugins").description("install plugins, and decide what they may do");
  withExamples(group, "plugins install weather.zip", "plugins enable acme.weather");
  addViews(group, output);
  addLifecycle(group, output);
  addDecisions(group, output);
  addSecrets(program, output);
  addPack(program, output);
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
    withKernel(show, output, { engine: false }, async ({ plugins }) => {
      const details = await plugins.show(id);
      output.result(details, () => describeDetails(output, details));
    }),
  );
}

function addLifecycle(group: Command, output: Output): void {
  const install = group.command("install <zip|dir>").description("check and store a plugin, running none of its code");
  withExamples(install, "plugins install weather.zip").action((source: string) =>
    withKernel(install, output, { engine: false }, async ({ plugins }) => {
      const installed = await plugins.install(source);
      output.result(installed, () => describeInstalled(output, installed));
    }),
  );

  const enable = group.command("enable <id>").description("start the installed version, and let it serve");
  withExamples(enable, "plugins enable acme.weather", "plugins enable acme.weather --keep-authority")
    .option("--keep-authority", "give an update the old version's grants, secrets, trust and stored data")
    .action((id: string, flags: { keepAuthority?: boolean }) =>
      withKernel(enable, output, {}, async ({ plugins }) => {
        const enabled = await plugins.enable(id, flags);
        const details = await plugins.show(id);
        output.result(enabled, () => describeEnabled(output, enabled, details));
      }),
    );

  const disable = group.command("disable <id>").description("stop serving a plugin, but keep its grants and data");
  withExamples(disable, "plugins disable acme.weather").action((id: string) =>
    withKernel(disable, output, { engine: false }, async ({ plugins }) => {
      output.result(await plugins.disable(id), () => output.line(`Disabled ${id}.`));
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
      output.result(removed, () => output.line(`Removed ${id} ${removed.versions.join(", ")}.`));
    }),
  );
}
