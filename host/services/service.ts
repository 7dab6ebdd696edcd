import type * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import type { LlmOptions } from "../../src/formats/llm.ts";
import type { Limits } from "../../src/limits.ts";
import { formatPath } from "../../src/values/json.ts";
import type { Store } from "../store/index.ts";
import type { Served } from "../supervisor/index.ts";
import type { Walls } from "../walls/index.ts";
import type { ApiFunction } from "./api.ts";
import type { Session } from "./session.ts";

/** Answers one kind of request. `args` is whatever JSON the plugin sent. */
export type Service = (session: Session, args: unknown, bytes: Uint8Array | null) => Served | Promise<Served>;

/** The requests whose names start with one word, such as `artifact.get` and `artifact.list`. One for each kernel. */
export interface ServiceGroup {
  requests: Record<string, Service>;
  close?(): void | Promise<void>;
}

/** What services are made from. */
export interface ServiceEnvironment {
  store: Store;
  limits: Limits;
  walls(): Walls;
  llm: LlmOptions | undefined;
  api: ReadonlyMap<string, ApiFunction>;
}

/** A service whose arguments are parsed before it sees them. */
export function service<Args>(
  shape: z.ZodType<Args>,
  serve: (session: Session, args: Args, bytes: Uint8Array | null) => Served | Promise<Served>,
): Service {
  return (session, args, bytes) => {
    const parsed = shape.safeParse(args);
    if (parsed.success) return serve(session, parsed.data, bytes);
    const [issue] = parsed.error.issues;
    throw new GloveboxError("INVALID_INPUT", `${formatPath("", issue?.path ?? []) || "arguments"}: ${issue?.message}.`);
  };
}
