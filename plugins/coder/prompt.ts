import type { Context, ViewArtifact, ViewStep } from "glovebox/sdk";

const PREVIEW_BYTES = 600;

export const RULES = `You write one TypeScript program at a time. It is run, its output is scored, and you are told how it did.
Answer with the whole program in one fenced code block, in this form:

\`\`\`ts
export default async function solve(files: Record<string, string>): Promise<string> {
  return "the text of the output file";
}
\`\`\`

\`files\` holds the text of each input file under its key. There are no packages, files or network, and a run may take 30 seconds. You will see what console.log prints.
When you cannot do better, answer with the one word DONE.`;

export async function describeTask(
  goal: string,
  inputs: ViewArtifact[],
  output: string,
  ctx: Context,
): Promise<string> {
  const previews = inputs.map(async ({ id, key, name, size }) => {
    const reader = (await ctx.readArtifact(id)).stream().getReader();
    const { value } = await reader.read();
    await reader.cancel();
    const start = new TextDecoder().decode(value?.subarray(0, PREVIEW_BYTES));
    return `files[${JSON.stringify(key)}] is ${name}, ${size} bytes. It starts:\n${start}`;
  });
  return [`Goal: ${goal}`, ...(await Promise.all(previews)), `The output file: ${output}`].join("\n\n");
}

export function describeOutcome({ error, logs, metrics, trusted }: ViewStep): string {
  return [
    logs && `It logged:\n${logs}`,
    error && `It failed with ${error.pluginCode ?? error.code}: ${error.message}\n${error.stack ?? ""}`,
    trusted && !error && `It scored ${JSON.stringify(metrics)}.`,
  ]
    .filter(Boolean)
    .join("\n");
}

/** The last fenced block, since models often show a fragment first. */
export function codeIn(answer: string): string | undefined {
  return [...answer.matchAll(/^ *(`{3,})[^\n`]*\r?\n([\s\S]*?)^ *\1\s*$/gm)].at(-1)?.[2];
}
