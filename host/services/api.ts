import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { quote } from "../../src/formats/wording.ts";
import type { Json } from "../../src/values/json.ts";
import { runForPlugin } from "./application.ts";
import { type ServiceEnvironment, type ServiceGroup, service } from "./service.ts";

/** Who is asking. All of it is the kernel's word, and none the plugin's. */
export interface ApiContext {
  /** An id that does not apply is empty: in the operator's own scope all are, and in a run the first two. */
  userId: string;
  sessionId: string;
  runId: string;
  /** The id that the manifest claims. Loaded code may claim any, so tell such plugins apart by `digest`. */
  pluginId: string;
  digest: string;
  /** Aborts when the call ends. */
  signal: AbortSignal;
}

/** `args` is whatever JSON the plugin sent, so check it. */
export type ApiFunction = (args: Json | undefined, context: ApiContext) => unknown;

/** `user_data_access`: the application's own functions, each declared and granted by name. */
export function create({ api }: ServiceEnvironment): ServiceGroup {
  const call = service(z.object({ name: z.string(), args: z.custom<Json>().optional() }), (session, { name, args }) => {
    const { manifest, producer } = session.plugin;
    session.authorise({
      permission: "user_data_access",
      action: `call the application's ${quote(name)}`,
      target: name,
      isDeclared: manifest.api.includes(name),
      covers: (targets) => targets?.includes(name) ?? true,
    });
    const run = api.get(name);
    if (!run) {
      const mend = "The application must pass it in the api option of Kernel.open().";
      throw new GloveboxError("NOT_FOUND", `The application has no function ${quote(name)}. ${mend}`);
    }
    const { userId, sessionId, runId } = session.scope;
    const context = {
      userId,
      sessionId,
      runId,
      pluginId: manifest.id,
      digest: producer.digest,
      signal: session.signal,
    };
    return runForPlugin(session, `The application's ${quote(name)}`, () => run(args, context));
  });
  return { requests: { call } };
}
