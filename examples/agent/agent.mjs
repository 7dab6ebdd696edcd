// An agent whose tools are sandboxed plugins. It reads ANTHROPIC_API_KEY, and ANTHROPIC_BASE_URL if that is set.
// It needs Anthropic's client: npm install @anthropic-ai/sdk
//   node examples/agent/agent.mjs MODEL "What is the mean of 3, 4 and 11?" examples/stats
import { randomUUID } from "node:crypto";
import Anthropic from "@anthropic-ai/sdk";
import { Kernel, toolResult } from "glovebox";

const MAX_TURNS = 20;

async function answer(kernel, model, question) {
  const anthropic = new Anthropic();
  const who = { userId: "example", sessionId: randomUUID() };
  const messages = [{ role: "user", content: question }];

  for (let turn = 0; turn < MAX_TURNS; turn++) {
    const tools = kernel.tools("anthropic");
    const { content } = await anthropic.messages.create({ model, max_tokens: 4096, tools, messages });
    const uses = content.filter(({ type }) => type === "tool_use");
    if (uses.length === 0) return content.map(({ text = "" }) => text).join("");

    // A failed call is a reply like any other, so the model can mend it and try again.
    const run = async ({ id, name, input }) => toolResult(await kernel.callTool(name, input, who), "anthropic", id);
    messages.push({ role: "assistant", content }, { role: "user", content: await Promise.all(uses.map(run)) });
  }
  throw new Error(`The model gave no answer in ${MAX_TURNS} turns.`);
}

const [model, question, ...plugins] = process.argv.slice(2);
if (!question) {
  console.error("Usage: node agent.mjs MODEL QUESTION [PLUGIN]...");
  process.exit(2);
}
const kernel = await Kernel.open({ plugins });
try {
  console.log(await answer(kernel, model, question));
} finally {
  await kernel.close();
}
