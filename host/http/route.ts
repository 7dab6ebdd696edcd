// A route says once what it takes. That both checks its requests and describes it in the OpenAPI document.
import type * as z from "zod";
import { optionalText } from "../../src/formats/options.ts";
import { exactly } from "../../src/formats/shape.ts";
import type { Bearer, Right } from "../kernel/bearer.ts";
import type { Censor } from "../kernel/censor.ts";
import type { Scorer } from "../kernel/index.ts";
import type { Exchange } from "./exchange.ts";

/** What all of a server's requests share. */
export interface Service {
  version: string;
  scorer: Scorer | undefined;
  censor: Censor;
}

type Fields<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;

export interface Asked<Query = unknown, Body = unknown> {
  bearer: Bearer;
  exchange: Exchange;
  service: Service;
  params: Record<"id" | "name", string>;
  query: Query;
  body: Body;
}

interface About {
  summary: string;
  right: Right;
  /** The media type of a body that the route reads itself. */
  takes?: string;
  /** Describes that body, where it is JSON. */
  reads?: z.ZodType;
  /** Its JSON, or else a media type. Default: any JSON. */
  gives?: z.ZodType | string;
}

export interface Route extends About {
  method: string;
  path: string;
  query: z.ZodType;
  body: z.ZodType | undefined;
  /** Gives the JSON to send, in the library's camelCase, or nothing once it has answered itself. */
  answer(asked: Asked): Promise<unknown>;
}

export function route<Query extends z.ZodRawShape, Body extends z.ZodRawShape>(
  line: `${"GET" | "POST" | "PUT" | "DELETE"} /${string}`,
  { query, body, ...about }: About & { query?: Query; body?: Body },
  answer: (asked: Asked<Fields<Query>, Fields<Body>>) => Promise<unknown>,
): Route {
  const [method = "", path = ""] = line.split(" ");
  const checks = { query: exactly(query ?? {}), body: body && exactly(body) };
  return { method, path, ...about, ...checks, answer: answer as Route["answer"] };
}

export const SCOPE = { user_id: optionalText, session_id: optionalText };
