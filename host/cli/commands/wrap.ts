import type { Command } from "commander";
import { GloveboxError } from "../../../src/errors.ts";
import type { WrapOptions } from "../../kernel/index.ts";
import { describeWrapped } from "../describe-plugins.ts";
import { refuseTenant, repeatable, splitFlag, withExamples } from "../flags.ts";
import { withKernel } from "../open.ts";
import type { Output } from "../output.ts";

interface Flags extends Partial<Record<"read" | "write" | "host" | "env" | "secretEnv" | "tool", string[]>> {
  keepAuthority?: boolean;
  confidential?: boolean;
  from?: string;
}

const USAGE = "glovebox wrap ID npm:NAME@VERSION, glovebox wrap ID DIR -- COMMAND, or glovebox wrap --from FILE";

export function addWrap(program: Command, output: Output): void {
  const command = program
    .command("wrap [id] [source] [args...]")
    .description("put an existing MCP server in the jail, as a plugin")
    .option("--read <dir>", "let it read this folder, at its own path", repeatable)
    .option("--write <dir>", "let it read and write this folder", repeatable)
    .option("--host <host>", "let it reach this host", repeatable)
    .option("--env <name=value>", "give it a variable", repeatable)
    .option(
      "--secret-env <name=host>",
      "give it a placeholder, and send this variable's value to that host",
      repeatable,
    )
    .option("--tool <name>", "offer only this tool", repeatable)
    .option("--confidential", "keep other plugins from carrying its data out of a session")
    .option("--keep-authority", "give an update the old version's home, grants and secrets")
    .option("--from <file>", "show how to wrap the servers in an MCP client's settings, and change nothing");
  withExamples(
    command,
    "wrap files npm:@modelcontextprotocol/server-filesystem@2026.8.31 --read ~/notes",
    "wrap weather ./weather --secret-env API_KEY=api.example.com -- python server.py",
    "wrap --from .mcp.json",
  );

  command.action(async (id: string | undefined, source: string | undefined, args: string[], flags: Flags) => {
    const { from, ...decisions } = flags;
    if (from !== undefined && id === undefined && Object.keys(decisions).length === 0) {
      refuseTenant(command);
      const { showMigration } = await import("../migration.ts");
      return showMigration(output, from, command.optsWithGlobals().dataDir);
    }
    if (from !== undefined || id === undefined || source === undefined) {
      throw new GloveboxError("INVALID_INPUT", `Write one of: ${USAGE}`);
    }
    const options = { ...optionsOf(flags), args };
    await withKernel(command, output, {}, async ({ plugins }) => {
      const wrapped = await plugins.wrap(id, source, options);
      const details = await plugins.show(id);
      output.result(wrapped, () => describeWrapped(output, wrapped, details));
    });
  });
}

function optionsOf({
  read,
  write,
  host: hosts,
  env = [],
  secretEnv = [],
  tool: tools,
  keepAuthority,
  confidential,
}: Flags): WrapOptions {
  const secrets = new Map<string, { value: string; hosts: string[] }>();
  for (const flag of secretEnv) {
    const [name = "", host = ""] = splitFlag("--secret-env", "NAME=HOST", flag, 2);
    const value = process.env[name];
    if (!value)
      throw new GloveboxError(
        "INVALID_INPUT",
        `--secret-env takes the value of ${name}, which is not set. Export it first.`,
      );
    secrets.set(name, { value, hosts: [...(secrets.get(name)?.hosts ?? []), host] });
  }
  const variables = env.map((flag) =>
    /^\w+=$/.test(flag) ? [flag.slice(0, -1), ""] : splitFlag("--env", "NAME=VALUE", flag, 2),
  );
  return {
    read,
    write,
    hosts,
    tools,
    keepAuthority,
    confidential,
    env: Object.fromEntries(variables),
    secrets: Object.fromEntries(secrets),
  };
}
