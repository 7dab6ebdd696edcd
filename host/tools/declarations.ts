import { member, typeOfSchema } from "../../src/formats/typescript.ts";
import type { McpTool } from "./describe.ts";
import { RESERVED_KEY } from "./names.ts";

const RESULT = `/** A tool's observations, with its metrics and the files that it made. Pass a file to another tool by its id. */
type Result<Observations = Record<string, any>> = Observations & {
  ${RESERVED_KEY}?: {
    metrics?: Record<string, number>;
    artifacts?: { id: string; name: string; kind: string | null; mediaType: string; size: number }[];
  };
};
`;

/** The tools as a script sees them. */
export function declarationsOf(tools: McpTool[]): string {
  const members = tools.map(({ name, description, inputSchema, outputSchema }) => {
    const args = `args${inputSchema.required?.length ? "" : "?"}: ${typeOfSchema(inputSchema, "  ")}`;
    const result = outputSchema ? `Result<${typeOfSchema(outputSchema, "  ")}>` : "Result";
    return member(name, `(${args}): Promise<${result}>`, description, "  ");
  });
  return `${RESULT}\n/** A tool that fails throws an Error with a code. */\ndeclare const tools: {\n${members.join("")}};\n`;
}
