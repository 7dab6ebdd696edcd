// The same calls with 1 KiB, made by the application, by another plugin and by a script.
import { Kernel } from "../../dist/index.js";
import { newDataDir, observationsOf } from "../contenders/glovebox.mjs";
import { pluginFolder, scratch, writeFolder } from "../harness/jobs.mjs";
import { requireRight } from "../harness/questions.mjs";
import { inTurn, timed } from "../harness/timing.mjs";

const WHO = { userId: "user", sessionId: "session" };
const TEXT = "x".repeat(1024);

const CALLER = {
  "plugin.json": JSON.stringify({
    ...{ id: "caller", version: "1.0.0", sdk_version: 1, author: "Glovebox", description: "Calls another plugin." },
    ...{ entrypoint: "index.js", permissions: ["plugin_call"], calls: ["bench"] },
    capabilities: [{ id: "caller", description: "Calls it.", input_schema: { count: "integer", text: "string" } }],
  }),
  "index.js": `export default {
    async execute(_capability, { count, text }, ctx) {
      let sum = 0;
      for (let n = 1; n <= count; n++) sum += (await ctx.call("bench", { n, text })).observations.n;
      return { observations: { sum } };
    },
  };`,
};

/** Each makes `count` calls in turn, and gives the sum of the numbers that came back. */
const WAYS = {
  async direct(kernel, count) {
    let sum = 0;
    for (let n = 1; n <= count; n++) sum += observationsOf(await kernel.call("bench", { n, text: TEXT }, WHO)).n;
    return sum;
  },
  nested: async (kernel, count) => observationsOf(await kernel.call("caller", { count, text: TEXT }, WHO)).sum,
  async script(kernel, count) {
    const source = `let sum: number = 0;
      for (let n = 1; n <= ${count}; n++) sum += (await tools.bench({ n, text: "${TEXT}" })).n;
      return sum;`;
    return observationsOf(await kernel.runCode(source, WHO)).value;
  },
};

/** The time of `count` calls, or with `each`, of one among them. */
export async function calls({ way, count, each, warmUps, isQuick }) {
  const caller = { path: writeFolder(scratch(`caller-${process.pid}`), CALLER), grants: ["plugin_call"] };
  const kernel = await Kernel.open({ dataDir: newDataDir(), plugins: [pluginFolder("echo"), caller] });
  const check = (sum) => requireRight(sum === (count * (count + 1)) / 2, sum);
  const once = async () => (await timed(() => WAYS[way](kernel, count), check)) / (each ? count : 1);
  for (let left = isQuick ? 1 : warmUps; left > 0; left--) await once();
  return {
    async round(ms) {
      const round = await inTurn(once, ms);
      return { ...round, calls: round.calls * (each ? count : 1) };
    },
    close: () => kernel.close(),
  };
}
