export const CAPABILITY = "candidate.solve";

const ENTRY = `import { definePlugin } from "glovebox/sdk";
import solve from "./solve.ts";

export default definePlugin({
  async execute(_capability, { output_kind: kind }, ctx) {
    const files = {};
    for (const [key, file] of Object.entries(ctx.resolvedArtifacts)) files[key] = await file.text();
    const content = await solve(files);
    if (typeof content !== "string") return { error: "solve() must return the text of the output file." };
    return { artifacts: [{ name: "output.txt", type: "predictor_output", kind, content }] };
  },
});
`;

/** The plugin around a model's program. It reads the artifacts `keys`, and returns one of kind `kind`. */
export function candidateFiles(code: string, keys: string[], kind: string): Record<string, string> {
  const capability = {
    id: CAPABILITY,
    description: "Runs the program.",
    input_schema: { output_kind: "string" },
    artifact_inputs: Object.fromEntries(keys.map((key) => [key, {}])),
    artifact_outputs: [kind],
  };
  const about = { id: "candidate", version: "1.0.0", sdk_version: 1, author: "A model", description: "A candidate." };
  const manifest = { ...about, entrypoint: "index.ts", capabilities: [capability] };
  return { "plugin.json": JSON.stringify(manifest), "index.ts": ENTRY, "solve.ts": code };
}
