import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { quote } from "../../src/formats/wording.ts";
import type { Json } from "../../src/values/json.ts";
import { runForPlugin } from "./application.ts";
import type { ServiceEnvironment } from "./context.ts";
import { type ServiceGroup, service } from "./service.ts";

/** `user_data_access`: the application's own functions, each declared and granted by name. */
export function create({ api }: ServiceEnvironment): ServiceGroup {
  const call = service(z.object({ name: z.string(), args: z.custom<Json>().optional() }), (call, { name, args }) => {
    const { manifest, producer } = call.plugin;
    call.authorise({
      permission: "user_data_access",
      action: `call the application's ${quote(name)}`,
      target: name,
      isDeclared: manifest.api.includes(name),
      covers: (targets) => targets?.includes(name) ?? true,
    });
    const run = api.get(name);
    if (!run) {
      const fix = "The application must pass it in the api option of Kernel.open().";
      throw new GloveboxError("NOT_FOUND", `The application has no function ${quote(name)}. ${fix}`);
    }
    const { userId, sessionId, runId } = call.scope;
    const context = {
      userId,
      sessionId,
      runId,
      pluginId: manifest.id,
      digest: producer.digest,
      signal: call.signal,
    };
    return runForPlugin(call, `The application's ${quote(name)}`, () => run(args, context));
  });
  return { requests: { call } };
}
