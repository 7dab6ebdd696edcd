import type * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { formatPath } from "../../src/values/json.ts";
import type { Served } from "../supervisor/index.ts";
import type { CallContext } from "./context.ts";

/** Answers one kind of request. `args` is whatever JSON the plugin sent. */
export type Service = (call: CallContext, args: unknown, bytes: Uint8Array | null) => Served | Promise<Served>;

/** The requests whose names start with one word, such as `artifact.get` and `artifact.list`. One for each kernel. */
export interface ServiceGroup {
  requests: Record<string, Service>;
  close?(): void | Promise<void>;
}

/** A service whose arguments are parsed before it sees them. */
export function service<Args>(
  shape: z.ZodType<Args>,
  serve: (call: CallContext, args: Args, bytes: Uint8Array | null) => Served | Promise<Served>,
): Service {
  return (call, args, bytes) => {
    const parsed = shape.safeParse(args);
    if (parsed.success) return serve(call, parsed.data, bytes);
    const [issue] = parsed.error.issues;
    throw new GloveboxError("INVALID_INPUT", `${formatPath("", issue?.path ?? []) || "arguments"}: ${issue?.message}.`);
  };
}
