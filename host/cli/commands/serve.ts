import { once } from "node:events";
import type { Command } from "commander";
import { GloveboxError } from "../../../src/errors.ts";
import { whoOf } from "../../../src/values/scope.ts";
import type { Role } from "../../kernel/index.ts";
import { type PluginFlags, pluginEntries, wholeNumber, withExamples, withPluginFlags } from "../flags.ts";
import { interruption, withKernel } from "../open.ts";
import type { Output } from "../output.ts";

interface ServeFlags extends PluginFlags {
  port: number;
  listen: string;
  tasks?: string;
}

export function addServe(program: Command, output: Output): void {
  const command = program
    .command("serve")
    .description("serve calls, artifacts, evaluations and installs over HTTP")
    .option("--port <port>", "the port; 0 takes a free one", wholeNumber(65535), 8700)
    .option("--listen <address>", "the address to listen on", "127.0.0.1")
    .option("--tasks <file>", "the hidden tests that /v1/score runs samples on");
  withExamples(withPluginFlags(command), "serve", "serve --port 8080 --tasks HumanEval.jsonl");

  command.action(async (flags: ServeFlags) => {
    const { port, listen, tasks } = flags;
    if (command.optsWithGlobals().tenant !== undefined) {
      throw new GloveboxError("INVALID_INPUT", "Each token names its own tenant. Leave --tenant out.");
    }
    // As from a variable that is not set. Node would listen on every address.
    if (listen === "") throw new GloveboxError("INVALID_INPUT", "--listen takes an address, such as 0.0.0.0.");
    const { serve } = await import("../../http/server.ts");
    const version = program.version() as string;
    await withKernel(command, output, { plugins: pluginEntries(flags) }, async (kernel) => {
      const signal = interruption();
      const scorer = tasks === undefined ? undefined : await kernel.scorer({ tasks });
      try {
        const { url, close } = await serve(kernel, { port, listen, version, scorer, log: (text) => output.note(text) });
        // One line, so that a program can read it while the server runs.
        if (output.isJson) process.stdout.write(`${JSON.stringify({ url })}\n`);
        else output.line(url);
        if (!signal.aborted) await once(signal, "abort");
        await close();
      } finally {
        await scorer?.close();
      }
    });
  });
}

export function addTokens(program: Command, output: Output): void {
  const group = program.command("tokens").description("create, list and revoke the tokens that serve takes");
  withExamples(group, "tokens list");

  const create = group
    .command("create")
    .description("print a new token, this once")
    .requiredOption("--role <role>", "caller, admin or scorer")
    .option("--user <id>", "the only user that it can act for")
    .option("--expires <age>", "how long it lasts, such as 12h or 30d");
  withExamples(create, "tokens create --role caller --tenant acme --user ada --expires 30d");
  create.action(({ role, user, expires }: { role: Role; user?: string; expires?: string }) =>
    withKernel(create, output, { engine: false }, async ({ tokens }) => {
      const made = await tokens.create({ role, expires, ...whoOf(user) });
      output.result(made, () => {
        output.line(made.token);
        output.note(`It is shown only this once. End it with: glovebox tokens revoke ${made.id}`);
      });
    }),
  );

  const list = withExamples(group.command("list").description("list tokens, oldest first"), "tokens list");
  list.action(() =>
    withKernel(list, output, { engine: false }, async ({ tokens }) => {
      const all = await tokens.list();
      const rows = all.map((each) => [
        each.id,
        each.role,
        each.tenantId ?? "",
        each.userId ?? "",
        each.expiresAt ?? "",
      ]);
      output.result(all, () => output.table(["ID", "ROLE", "TENANT", "USER", "EXPIRES"], rows));
    }),
  );

  const revoke = group.command("revoke <id>").description("revoke a token");
  withExamples(revoke, "tokens revoke 3f9c2a71d04be856").action((id: string) =>
    withKernel(revoke, output, { engine: false }, async ({ tokens }) => {
      await tokens.revoke(id);
      output.result({ revoked: id }, () => output.line(`The token ${id} is revoked.`));
    }),
  );
}
