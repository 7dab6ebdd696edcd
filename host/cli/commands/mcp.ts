import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { type Command, Option } from "commander";
import { GloveboxError } from "../../../src/errors.ts";
import { scopeOf } from "../../../src/values/scope.ts";
import type { McpOptions } from "../../mcp/session.ts";
import { describeLog } from "../describe.ts";
import { pluginEntries, type ToolFlags, wholeNumber, withExamples, withToolFlags } from "../flags.ts";
import { interruption, withKernel } from "../open.ts";
import type { Output } from "../output.ts";

interface Flags extends ToolFlags {
  files?: string;
  http?: number;
  user: string;
  search?: boolean;
  code?: boolean;
}

const USER = "mcp";
const TOKEN_VARIABLE = "GLOVEBOX_MCP_TOKEN";

export function addMcp(program: Command, output: Output): void {
  const command = program
    .command("mcp")
    .description("serve the tools to an MCP client, over stdio or HTTP")
    .option("--files <dir>", "let an artifact argument be the path of a file in this folder")
    .option("--http <port>", `serve on loopback, with the token in ${TOKEN_VARIABLE} or a new one`, wholeNumber(65535))
    .option("--user <id>", "make every call as this user", USER)
    .option("--search", "offer just a search tool and a call tool, for a large catalogue")
    .addOption(
      new Option("--code", "offer just a search tool and a tool that runs scripts").conflicts(["search", "include"]),
    );
  withExamples(withToolFlags(command), "mcp --plugin ./tools --files ~/Documents", "mcp --http 8808 --search");

  command.action(async (flags: Flags) => {
    const { include, files, http: port, search, code } = flags;
    const options: McpOptions = {
      userId: scopeOf({ userId: flags.user }).userId,
      tools: { include, files },
      through: code ? "run_code" : search ? "call_tool" : undefined,
      version: program.version() as string,
      onLog: (line) => describeLog(output, line),
      onError: (error) => output.note(`MCP: ${error.message}`),
    };
    const { serveStdio } = await import("../../mcp/server.ts");
    await withKernel(command, output, { plugins: pluginEntries(flags) }, async (kernel) => {
      const signal = interruption();
      if (port === undefined) return serveStdio(kernel, options, signal);

      const { serveHttp } = await import("../../mcp/http.ts");
      const chosen = chosenToken();
      const token = chosen ?? randomBytes(32).toString("base64url");
      const { url, close } = await serveHttp(kernel, options, port, token);
      // The operator knows a token that they chose, so it stays out of their logs.
      output.result({ url, ...(!chosen && { token }) }, () => {
        output.line(url);
        output.line(`Authorization: Bearer ${chosen ? `$${TOKEN_VARIABLE}` : token}`);
      });
      if (!signal.aborted) await once(signal, "abort");
      await close();
    });
  });
}

export function addDeclassify(program: Command, output: Output): void {
  const command = program
    .command("declassify")
    .description("lift the marks that confidential plugins have left on a user")
    .option("--user <id>", "whose marks", USER);
  withExamples(command, "declassify").action(({ user }: { user: string }) =>
    withKernel(command, output, { engine: false }, async (kernel) => {
      const lifted = await kernel.declassify({ userId: user });
      output.result({ userId: user, lifted }, () => {
        const rows = lifted.map(({ pluginId, capability, time }) => [
          pluginId,
          capability,
          new Date(time).toISOString(),
        ]);
        output.table(["PLUGIN", "FIRST READ", "AT"], rows);
        const risk =
          "A model that remembers those reads can now pass them on. So can a plugin, until the client connects again.";
        output.line(lifted.length > 0 ? `The marks on ${user} are lifted. ${risk}` : `${user} has no marks.`);
      });
    }),
  );
}

function chosenToken(): string | undefined {
  const token = process.env[TOKEN_VARIABLE];
  if (token === undefined || /^[!-~]{16,}$/.test(token)) return token;
  const rule = "must be 16 or more ASCII characters, with no spaces. Make one with: openssl rand -hex 32";
  throw new GloveboxError("INVALID_INPUT", `${TOKEN_VARIABLE} ${rule}`);
}
