import { forEachSide, rowCounts } from "../../src/protocol/evaluation.ts";
import type { Operation } from "../../src/protocol/payloads.ts";
import type { ExecutorPlugin, JobRequest } from "../../src/sdk/executor.ts";
import type { Context, EvaluationContext, Plugin, View } from "../../src/sdk/index.ts";
import type { JsonObject } from "../../src/values/json.ts";
import type { GuestCall } from "./call.ts";
import { encodeResult, encodeValue } from "./result.ts";

interface Steps {
  /** Runs the plugin's own code. */
  run(plugin: Plugin, capability: string, inputs: JsonObject, ctx: Context): unknown;
  /** Turns what it gave into the answer's text. */
  encode(call: GuestCall, value: unknown): string | Promise<string>;
}

type EvaluatorContext = Context & { evaluation: EvaluationContext };

const asJson: Steps["encode"] = (call, value) => encodeValue(value, call.limits);

/** All that the kernel can ask of a plugin. */
export const OPERATIONS: Record<Operation, Steps> = {
  start: { run: () => null, encode: asJson },
  execute: { run: (plugin, capability, inputs, ctx) => plugin.execute(capability, inputs, ctx), encode: encodeResult },
  // Its answer is `[rowCounts, result]`.
  evaluate: {
    async run(plugin, capability, inputs, ctx) {
      const { evaluation } = ctx as EvaluatorContext;
      const result = await plugin.execute(capability, inputs, ctx);
      return [rowCounts(evaluation), result];
    },
    async encode(call, value) {
      const [counts, result] = value as unknown[];
      return `[${JSON.stringify(counts)},${await encodeResult(call, result)}]`;
    },
  },
  checkTargets: {
    run(plugin, _capability, _inputs, given) {
      const ctx = given as EvaluatorContext;
      return forEachSide(ctx.evaluation, () => plugin.checkTargets?.(ctx));
    },
    encode: asJson,
  },
  estimateCost: {
    run: (plugin, capability, inputs) => plugin.estimateCost?.(capability, inputs) ?? {},
    encode: asJson,
  },
  job: {
    run(plugin, _capability, request, ctx) {
      if ("serveJob" in plugin) return (plugin as ExecutorPlugin).serveJob(request as JobRequest, ctx);
      throw new Error("A plugin of type executor must export defineExecutor({ … }).");
    },
    encode: asJson,
  },
  next: {
    async run(plugin, _capability, view, ctx) {
      if (!plugin.createReasoner) throw new Error("The plugin has no createReasoner(). Add it to definePlugin({ … }).");
      return (await plugin.createReasoner()).next(view as unknown as View<never>, ctx);
    },
    encode: asJson,
  },
};
