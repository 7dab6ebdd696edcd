import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { quote } from "../../src/formats/wording.ts";
import { runForPlugin } from "./application.ts";
import { type ServiceGroup, service } from "./service.ts";

const CALL = z.object({ handle: z.enum(["memory", "cache", "router"]), name: z.string(), args: z.array(z.unknown()) });

/** The caller's `memory`, `cache` and `router`. Passing one is the grant, for that call alone. */
export function create(): ServiceGroup {
  const call = service(CALL, (call, { handle, name, args }) => {
    const run = call.caller.handles?.[handle]?.get(name);
    if (!run) throw new GloveboxError("NOT_FOUND", `The caller passed no ${handle} with a function ${quote(name)}.`);
    return runForPlugin(call, `The caller's ${handle}.${name}`, () => run(...args));
  });
  return { requests: { call } };
}
