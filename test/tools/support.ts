import { plugin } from "../support/kernel.ts";

/** One transparent pixel. */
export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";
export const PNG_BYTES = `new Uint8Array([${[...Buffer.from(PNG, "base64")]}])`;

/** A plugin with a tool for each thing that a model can do. */
export const toolbox = (more = {}) =>
  plugin(
    "acme.box",
    {
      "box.add": {
        description: "Adds two numbers.",
        input_schema: { a: "number", b: { type: "number", default: 1 } },
        output_schema: { sum: "number" },
        body: "console.log('adding'); return { observations: { sum: inputs.a + inputs.b } };",
      },
      "lab.solver:run": "return { observations: { user: ctx.userId, session: ctx.sessionId } };",
      "box.write": {
        input_schema: { text: "string" },
        artifact_outputs: ["note"],
        body: "return { artifacts: [{ name: 'note.txt', kind: 'note', content: inputs.text }] };",
      },
      "box.read": {
        artifact_inputs: { file: {} },
        body: "return { observations: { text: await ctx.resolvedArtifacts.file.text() } };",
      },
      "box.draw": `return { artifacts: [{ name: "dot.png", content: ${PNG_BYTES} }] };`,
      "box.fail": "return { error: { code: 'NO_LUCK', message: 'Try later.' } };",
      "box.wait": `for (const report of [[0.25, "a quarter"], [0.1, "back"], [0.5, "half"]]) {
          ctx.progress(...report);
          await new Promise((resolve) => setTimeout(resolve, 50));
        }
        if (!ctx.signal.aborted) await new Promise((resolve) => ctx.signal.addEventListener("abort", resolve));`,
      "box.loop": "for (;;);",
      "box.bomb": "const kept = []; for (;;) kept.push(new Array(1e6).fill(1.5));",
    },
    more,
  );

export const TOOLBOX_NAMES = ["add", "bomb", "draw", "fail", "loop", "read", "wait", "write"].map(
  (name) => `box__${name}`,
);
