// Runs one script. It shares this isolate and can tamper with all of it, so every rule is the kernel's.
import { type Context, definePlugin, type JsonObject, type PluginResult } from "glovebox/sdk";

/** The process has replaced the source by these. See sandbox/isolate/script.ts. */
interface Compiled {
  tools: string[];
  /** An expression that gives the script as a function. */
  code: string;
  /** For each line of `code`, the script's own, where they differ. */
  lines?: number[];
  /** Why there is no code. */
  problem?: string;
}

type Tools = Record<string, (args?: object) => Promise<JsonObject>>;

const FILE = "glovebox:script";
const FRAME = new RegExp(`^ +at .*${FILE}:(\\d+):`, "m");

function toolsOf(ctx: Context, names: string[], pending: Set<Promise<unknown>>): Tools {
  const tool = (name: string) => async (args?: object) => {
    // Made now, while the script's line is on the stack.
    const failure = new Error();
    const calling = ctx.call(name, args).catch((error) => ({ error, observations: {} }));
    pending.add(calling);
    const { error, observations } = await calling;
    pending.delete(calling);
    if (!error) return observations;
    const { code, pluginCode } = error;
    const message = `${name} failed: ${pluginCode ? `(${pluginCode}) ` : ""}${error.message}`;
    throw Object.assign(failure, { message, code, pluginCode });
  };
  // For a name that is not offered, the kernel suggests the nearest one.
  const isAskedFor = (name: string | symbol): name is string =>
    typeof name === "string" && name !== "then" && name !== "toJSON";
  return new Proxy(Object.fromEntries(names.map((name) => [name, tool(name)])), {
    get: (offered, name) => Reflect.get(offered, name) ?? (isAskedFor(name) ? tool(name) : undefined),
  });
}

function failed(thrown: unknown, lines: number[] | undefined): PluginResult {
  const { name, message, code, stack } = Object(thrown);
  const line = Number(FRAME.exec(String(stack))?.[1]);
  const where = line ? `Line ${lines?.[line - 1] ?? line}: ` : "";
  const kind = typeof name === "string" && name !== "Error" && name !== "GloveboxError" ? `${name}: ` : "";
  const text = typeof message === "string" ? kind + message : `The script threw ${JSON.stringify(thrown)}.`;
  return { error: { message: where + text, ...(typeof code === "string" && { code }) } };
}

export default definePlugin({
  async execute(_capability, inputs, ctx) {
    const { code, lines, tools, problem } = inputs as unknown as Compiled;
    if (problem) return { error: { code: "INVALID_INPUT", message: problem } };
    const pending = new Set<Promise<unknown>>();
    try {
      // biome-ignore lint/security/noGlobalEval: running the script is this plugin's job, and the isolate is its wall.
      const script = globalThis.eval(`"use strict";${code}\n//# sourceURL=${FILE}`);
      Object.assign(globalThis, { tools: toolsOf(ctx, tools, pending) });
      const value = await script();
      // A call whose `await` was forgotten would else be cancelled, in a script that seems to have worked.
      while (pending.size > 0) {
        await Promise.all(pending);
        await new Promise((resolve) => setTimeout(resolve));
      }
      return { observations: value === undefined ? {} : { value } };
    } catch (thrown) {
      return failed(thrown, lines);
    }
  },
});
