import type { Command } from "commander";
import { whoOf } from "../../../src/values/scope.ts";
import type {
  ConfidentialOptions,
  Kernel,
  PermissionType,
  PluginAuthority,
  SwitchOptions,
} from "../../kernel/index.ts";
import { describeAuthority } from "../describe-plugins.ts";
import { repeatable, withExamples } from "../flags.ts";
import { withKernel } from "../open.ts";
import type { Output } from "../output.ts";

interface Flags {
  user?: string;
  session?: string;
  forVersion?: string;
  exactly?: boolean;
}

export const FOR_VERSION = ["--for-version <version>", "decide for an installed version that does not serve"] as const;

/** Makes one decision, and prints all that the plugin then has. */
export function deciding(
  command: Command,
  output: Output,
  decide: (kernel: Kernel) => Promise<PluginAuthority>,
): Promise<void> {
  return withKernel(command, output, { engine: false }, async (kernel) => {
    const authority = await decide(kernel);
    output.result(authority, () => describeAuthority(output, authority));
  });
}

export function addDecisions(group: Command, output: Output): void {
  const add = (usage: string, description: string, example: string) =>
    withExamples(group.command(usage).description(description), `plugins ${example}`);

  const grant = add(
    "grant <id> <permission> [targets...]",
    "grant a permission that the plugin declares",
    "grant acme.weather network_access api.example.com",
  )
    .option("--user <id>", "only for this user's calls")
    .option("--session <id>", "only for this session's calls")
    .option(...FOR_VERSION);
  grant.action((id: string, permission: PermissionType, targets: string[], { user, session, forVersion }: Flags) => {
    const options = { ...whoOf(user, session), version: forVersion };
    const named = targets.length > 0 ? targets : undefined;
    return deciding(grant, output, ({ plugins }) => plugins.grant(id, permission, named, options));
  });

  const revoke = add(
    "revoke <id> <permission> [targets...]",
    "take a permission back",
    "revoke acme.weather network_access",
  )
    .option("--user <id>", "only the grants that were made to this user")
    .option("--session <id>", "only the grants that were made to this session")
    .option("--exactly", "only the one grant that was made with just these targets, user and session");
  revoke.action((id: string, permission: PermissionType, named: string[], { user, session, exactly }: Flags) => {
    const only = { ...whoOf(user, session), exactly, targets: named.length > 0 ? named : undefined };
    return deciding(revoke, output, ({ plugins }) => plugins.revoke(id, permission, only));
  });

  const switches = { trust: "let an evaluator see private data", unjail: "let a plugin run with no jail, as you" };
  for (const name of ["trust", "unjail"] as const) {
    const command = add(`${name} <id>`, switches[name], `${name} acme.scorer --off`);
    command
      .option("--off", "take it back")
      .option(...FOR_VERSION)
      .action((id: string, { off, forVersion }: Flags & SwitchOptions) =>
        deciding(command, output, ({ plugins }) => plugins[name](id, { off, version: forVersion })),
      );
  }

  const confidential = add(
    "confidential <id>",
    "keep other plugins from carrying its data out of a session",
    "confidential acme.files --share-with acme.backup",
  )
    .option("--share-with <id>", "except this plugin", repeatable)
    .option("--off", "take it back");
  confidential.action((id: string, options: ConfidentialOptions) =>
    deciding(confidential, output, ({ plugins }) => plugins.confidential(id, options)),
  );

  const python = add(
    "python <id> [path]",
    "choose a plugin's Python, or with no path the default",
    "python acme.stats .venv",
  );
  python.action((id: string, path?: string) =>
    deciding(python, output, ({ plugins }) => plugins.python(id, path ?? null)),
  );

  const supply = add(
    "supply <id> <name> <file>",
    "give a plugin one of its resources",
    "supply acme.ocr model ocr.bin",
  );
  supply.action((id: string, name: string, file: string) =>
    deciding(supply, output, ({ plugins }) => plugins.supply(id, name, file)),
  );
}
