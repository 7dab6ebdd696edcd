import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { optionsOf, readOptions } from "../../src/formats/options.ts";
import { abortSignal, anything, callback, positiveInteger } from "../../src/formats/shape.ts";
import { type Limits, limitExceeded } from "../../src/limits.ts";
import type { CallFacts } from "../../src/protocol/payloads.ts";
import { describeFault, findJsonFault, isObject, type JsonObject } from "../../src/values/json.ts";
import type { LogLine } from "../../src/values/result.ts";
import { namedScope, type Scope, type Who } from "../../src/values/scope.ts";
import type { Caller } from "../services/context.ts";

export interface CallOptions extends Who {
  query?: string;
  traceId?: string;
  /** A W3C header. The call's span goes under that one, and otherwise under the active span. */
  traceparent?: string | undefined;
  /** Caps each of the plugin's model requests. */
  maxTokens?: number;
  metadata?: Record<string, unknown>;
  /** The plugin can call these objects' own functions, with data only, while the call lasts. */
  memory?: object;
  cache?: object;
  router?: object;
  /** Logical name → the id of an artifact in this scope. */
  artifacts?: Record<string, string>;
  signal?: AbortSignal;
  /** It can only lower the plugin's deadline. */
  timeoutMs?: number;
  /** For a model that remembers across sessions: a confidential plugin then marks the user, until `declassify`. */
  marksUser?: boolean;
  onLog?(line: LogLine): void;
  onProgress?(fraction: number, message: string): void;
}

const HANDLES = ["memory", "cache", "router"] as const;

const isFunction = (value: unknown) => typeof value === "function";
const handle = z.custom(isObject, "must be an object of functions.").optional();

/** `namedScope` checks the ids. */
const FIELDS = {
  ...{ userId: anything.optional(), sessionId: anything.optional(), runId: anything.optional() },
  ...{ memory: handle, cache: handle, router: handle, onLog: callback, onProgress: callback },
  query: z.string().optional(),
  traceId: z.string().optional(),
  traceparent: z.string().optional(),
  maxTokens: positiveInteger.optional(),
  metadata: z.custom(isObject, "must be an object.").optional(),
  artifacts: z.custom(isObject, "must be an object of artifact ids.").optional(),
  signal: abortSignal,
  marksUser: z.boolean().optional(),
  timeoutMs: z.custom((value) => typeof value === "number" && value > 0, "must be a number above 0.").optional(),
};
const OPTIONS = optionsOf(FIELDS);
const FIELD_NAMED = new Map<string, z.ZodType>(Object.entries(FIELDS));

/** Most calls give two or three options, so this looks only at those. The whole shape is for wording a refusal. */
function arePlainlyValid(options: unknown): boolean {
  if (!isObject(options) || Object.getPrototypeOf(options) !== Object.prototype) return false;
  for (const name in options) if (!FIELD_NAMED.get(name)?.safeParse(options[name]).success) return false;
  return true;
}

/** Checks a call's options, and gives its scope. A misspelt `userId` would put a user in the operator's scope. */
export function readScope(options: CallOptions): Scope {
  if (!arePlainlyValid(options)) readOptions(OPTIONS, options, "the options");
  return namedScope(options);
}

export function requireJson(value: unknown, root: string, limits: Limits): void {
  const fault = value === undefined ? undefined : findJsonFault(value, limits.valueDepth);
  if (fault?.kind === "deep") throw limitExceeded(`${root} is nested too deeply`, limits, "valueDepth");
  if (fault) throw new GloveboxError("INVALID_INPUT", `${describeFault(root, fault)}.`);
}

/** Only own data properties count, so no getter runs, and nothing of a class or of `Object` is handed out. */
function ownFunctions(handle: object): Map<string, (...args: unknown[]) => unknown> {
  const own = Object.entries(Object.getOwnPropertyDescriptors(handle)).filter(([, { value }]) => isFunction(value));
  return new Map(own.map(([name, { value }]) => [name, value.bind(handle)]));
}

export function handlesOf(options: CallOptions): Caller["handles"] {
  if (!options.memory && !options.cache && !options.router) return undefined;
  return Object.fromEntries(HANDLES.flatMap((name) => (options[name] ? [[name, ownFunctions(options[name])]] : [])));
}

/** What the plugin is told about its caller. */
export function factsOf(options: CallOptions, limits: Limits): CallFacts {
  const { userId, sessionId, runId, query, traceId, maxTokens, metadata } = options;
  const given = handlesOf(options);
  requireJson(metadata, "metadata", limits);
  const handles = given && Object.fromEntries(Object.entries(given).map(([name, own]) => [name, [...own.keys()]]));
  return { userId, sessionId, runId, query, traceId, maxTokens, metadata: metadata as JsonObject | undefined, handles };
}
