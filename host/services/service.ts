import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { formatPath, isObject } from "../../src/values/json.ts";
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

export type { Service };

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

/** A list in a request. zod's own would word a fault for each of a million items, on the application's thread. */
export function listOf<Item>(item: z.ZodType<Item>, max: number): z.ZodType<Item[]> {
  return z
    .custom<unknown[]>((list) => Array.isArray(list) && list.length <= max, `must be a list of at most ${max}`)
    .transform((list, context) => untilFault(item, list.entries(), context).map(([, value]) => value));
}

/** The same, for an object whose keys the plugin chooses. */
export function tableOf<Item>(item: z.ZodType<Item>, max: number): z.ZodType<Record<string, Item>> {
  const fits = (table: unknown) => isObject(table) && Object.keys(table).length <= max;
  return z
    .custom<object>(fits, `must be an object of at most ${max} keys`)
    .transform((table, context) => Object.fromEntries(untilFault(item, Object.entries(table), context)));
}

function untilFault<Key extends PropertyKey, Item>(
  item: z.ZodType<Item>,
  members: Iterable<[Key, unknown]>,
  { issues }: z.RefinementCtx,
): [Key, Item][] {
  const read: [Key, Item][] = [];
  for (const [key, input] of members) {
    const { data, error } = item.safeParse(input);
    const [issue] = error?.issues ?? [];
    if (issue) {
      issues.push({ code: "custom", message: issue.message, path: [key, ...issue.path], input });
      break;
    }
    read.push([key, data as Item]);
  }
  return read;
}
