import type * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { formatPath } from "../../src/values/json.ts";
import { authorise, type PermitFor, type RequestName, type TargetArgs } from "../authority/permissions.ts";
import type { Served } from "../supervisor/index.ts";
import type { CallContext } from "./context.ts";

export interface Request<Args, Permit> {
  call: CallContext;
  args: Args;
  bytes: Uint8Array | null;
  permit: Permit;
}

type Serve = (call: CallContext, json: unknown, bytes: Uint8Array | null) => Promise<Served>;

/** Answers one kind of request. Only the type is exported, so each is made by `service()` and none skips the check. */
class Service {
  readonly #serve: Serve;

  constructor(serve: Serve) {
    this.#serve = serve;
  }

  serve(...request: Parameters<Serve>): Promise<Served> {
    return this.#serve(...request);
  }
}

/** The services of one module. Each kernel makes its own. */
export interface ServiceGroup {
  services: [RequestName, Service][];
  close?(): Promise<void>;
}

/** Reads the plugin's JSON, holds it against the permission table's row for `name`, and only then calls `handle`. */
export function service<Name extends RequestName, Args extends TargetArgs<Name>>(
  name: Name,
  read: z.ZodType<Args> | ((json: unknown, call: CallContext) => Args | Promise<Args>),
  handle: (request: Request<Args, PermitFor<Name>>) => Served | Promise<Served>,
): [Name, Service] {
  const serve: Serve = async (call, json, bytes) => {
    const args = typeof read === "function" ? await read(json, call) : parse(read, json);
    return handle({ call, args, bytes, permit: authorise(call, name, args) });
  };
  return [name, new Service(serve)];
}

export function parse<Args>(shape: z.ZodType<Args>, json: unknown): Args {
  const parsed = shape.safeParse(json);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw new GloveboxError("INVALID_INPUT", `${formatPath("", issue?.path ?? []) || "arguments"}: ${issue?.message}.`);
}
