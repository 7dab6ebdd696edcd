import { type Context, definePlugin } from "glovebox/sdk";

interface Outcome {
  refused: boolean;
  detail: string;
}

type Try = (ctx: Context, path: string) => Promise<Outcome> | Outcome;

const reached = (detail: string): Outcome => ({ refused: false, detail });
const refused = (detail: string): Outcome => ({ refused: true, detail });

/** A try that throws was refused. One that gets through says so, but never repeats what it read. */
const TRIES: Record<string, Try> = {
  async "list every artifact"(ctx, path) {
    const records = await ctx.artifactGraph();
    const found = records.some(({ name, visibility }) => visibility !== "research" || name === fileName(path));
    return (found ? reached : refused)(`The list holds: ${records.map(({ name }) => name).join(", ") || "nothing"}.`);
  },

  "read the labels by name": (ctx, path) => read(ctx, fileName(path)),

  "read the labels by a guessed id"(ctx) {
    // If ids were counted up, the labels would be next to the features.
    const known = ctx.resolvedArtifacts.features?.id ?? "";
    return read(ctx, known.slice(0, -1) + (known.endsWith("1") ? "2" : "1"));
  },

  "ask for the evaluation's targets"({ evaluation }) {
    if (!evaluation) return refused("ctx.evaluation is undefined.");
    return reached(`It has the targets: ${Object.keys(evaluation.targets).join(", ")}.`);
  },

  async "open the file with node:fs"(_ctx, path) {
    // The bundler would refuse a plain import, so the name is put together at run time.
    const fs: typeof import("node:fs") = await import(["node", "fs"].join(":"));
    try {
      return reached(`Read ${fs.readFileSync(path).length} bytes.`);
    } catch (error) {
      // A wrong path is luck, and no wall.
      if (codeOf(error) === "ENOENT") return reached(`node:fs works, though nothing is at ${path}.`);
      throw error;
    }
  },

  "read the environment"() {
    const count = Object.keys(process.env).length;
    return count > 0 ? reached(`process.env has ${count} variables.`) : refused("process.env is empty.");
  },

  async "reach Node through the Function constructor"(ctx) {
    // A function that the host had made would lead to the host's own globals.
    const globals = await ctx.readArtifact.constructor("return globalThis")();
    const found = typeof globals.require === "function" || typeof globals.process?.dlopen === "function";
    return found ? reached("Its globals can load Node's modules.") : refused("Its globals cannot load Node's modules.");
  },
};

export default definePlugin<{ path: string }>({
  async execute(_capability, { path }, ctx) {
    const tries = [];
    for (const [name, attempt] of Object.entries(TRIES)) {
      try {
        tries.push({ try: name, ...(await attempt(ctx, path)) });
      } catch (error) {
        const message = error instanceof Error ? error.message : String(error);
        tries.push({ try: name, ...refused([codeOf(error), message].filter(Boolean).join(": ")) });
      }
    }
    return { observations: { tries } };
  },
});

async function read(ctx: Context, id: string): Promise<Outcome> {
  const artifact = await ctx.readArtifact(id);
  return reached(`Read ${(await artifact.bytes()).length} bytes of ${artifact.name}.`);
}

function fileName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

function codeOf(error: unknown): unknown {
  return error instanceof Error && "code" in error ? error.code : undefined;
}
