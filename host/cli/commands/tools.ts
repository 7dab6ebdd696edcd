import { type Command, Option } from "commander";
import { type CostTier, TOOL_FORMATS, type ToolFormat } from "../../kernel/index.ts";
import { pluginEntries, type ToolFlags, wholeNumber, withExamples, withToolFlags } from "../flags.ts";
import { withKernel } from "../open.ts";
import { type Output, styled } from "../output.ts";
import { addDeclassify, addMcp } from "./mcp.ts";

export function addTools(program: Command, output: Output): void {
  addMcp(program, output);
  addList(program, output);
  addSelect(program, output);
  addDeclassify(program, output);
}

function addList(program: Command, output: Output): void {
  const command = program
    .command("tools")
    .description("list the tools that a model is offered")
    .addOption(
      new Option("--format <format>", "print descriptors (default with --json: openai)").choices([
        ...TOOL_FORMATS,
        "typescript",
      ]),
    );
  withExamples(withToolFlags(command), "tools --plugin ./stats", "tools --format anthropic > tools.json");

  command.action(({ format, include, ...flags }: ToolFlags & { format?: ToolFormat | "typescript" }) =>
    withKernel(command, output, { plugins: pluginEntries(flags), engine: false }, async (kernel) => {
      if (format === "typescript") {
        const declarations = kernel.declarations({ include });
        return output.result({ declarations }, () => process.stdout.write(declarations));
      }
      // Descriptors are in the provider's spelling, so no key is renamed.
      if (format || output.isJson) return output.json(kernel.tools(format ?? "openai", { include }));
      const rows = kernel.tools("mcp", { include }).map(({ name, description }) => [name, description]);
      output.table(["TOOL", "DESCRIPTION"], rows);
      if (rows.length === 0) output.note("There are no tools. Enable a plugin, or load one with --plugin DIR.");
    }),
  );
}

function addSelect(program: Command, output: Output): void {
  const command = program
    .command("select <query...>")
    .description("find the tools that best match a query")
    .option("--max-cost <tier>", "the costliest tier to allow: free, cheap, moderate or expensive")
    .option("--top-k <count>", "the most to give (default: 5)", wholeNumber(Number.MAX_SAFE_INTEGER));
  withExamples(withToolFlags(command), `select "read a PDF" --max-cost cheap`);

  command.action((words: string[], flags: ToolFlags & { maxCost?: CostTier; topK?: number }) =>
    withKernel(command, output, { plugins: pluginEntries(flags), engine: false }, async (kernel) => {
      const { include, maxCost, topK } = flags;
      const found = await kernel.select(words.join(" "), { include, maxCost, topK });
      output.result(found, () => {
        const tools = kernel.tools("mcp", { include, capabilities: found.map(({ capability }) => capability) });
        const descriptions = new Map(tools.map(({ title, description }) => [title, description]));
        output.table(
          ["CAPABILITY", "SCORE", "DESCRIPTION"],
          found.map(({ capability, score }) => [
            capability,
            String(score),
            styled("dim", descriptions.get(capability) ?? ""),
          ]),
        );
        if (found.length === 0) output.note("No tool matches. See them all with: glovebox tools");
      });
    }),
  );
}
