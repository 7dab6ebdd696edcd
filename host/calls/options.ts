import { GloveboxError } from "../../src/errors.ts";
import { refuseUnknownKeys } from "../../src/formats/options.ts";
import { type Limits, limitExceeded } from "../../src/limits.ts";
import type { CallFacts } from "../../src/protocol/payloads.ts";
import { describeFault, findJsonFault, isObject, type JsonObject } from "../../src/values/json.ts";
import type { LogLine } from "../../src/values/result.ts";
import { type Scope, scopeOf, type Who } from "../../src/values/scope.ts";
import type { Caller } from "../services/context.ts";

export interface CallOptions extends Who {
  query?: string;
  traceId?: string;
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
  onLog?(line: LogLine): void;
  onProgress?(fraction: number, message: string): void;
}

const HANDLES = ["memory", "cache", "router"] as const;

const isText = (value: unknown) => typeof value === "string";
const isFunction = (value: unknown) => typeof value === "function";

type Rule = [test: (value: unknown) => boolean, noun: string];

/** What each option must be, beside the ids that `scopeOf` checks. */
const RULES = new Map<string, Rule>([
  ["query", [isText, "text"]],
  ["traceId", [isText, "text"]],
  ["maxTokens", [(value) => Number.isSafeInteger(value) && (value as number) > 0, "a whole number above 0"]],
  ["metadata", [isObject, "an object"]],
  ["artifacts", [isObject, "an object of artifact ids"]],
  ["signal", [(value) => isFunction(Object(value).addEventListener), "an AbortSignal"]],
  ["timeoutMs", [(value) => typeof value === "number" && value > 0, "a number above 0"]],
  ["onLog", [isFunction, "a function"]],
  ["onProgress", [isFunction, "a function"]],
  ...HANDLES.map((name): [string, Rule] => [name, [isObject, "an object of functions"]]),
]);

const KEYS = ["userId", "sessionId", "runId", ...RULES.keys()];

/** Calls often come in a row from one scope. Its key, and what it tells the plugin, are then made only once. */
let last: { scope: Scope; facts: Readonly<CallFacts> } = { scope: scopeOf(), facts: {} };

/** Checks a call's options, and gives its scope. A misspelt `userId` would put a user in the operator's scope. */
export function readScope(options: CallOptions): Scope {
  if (!isObject(options as unknown)) refuseUnknownKeys(options, KEYS, "The options object");
  for (const key in options) {
    if (key === "userId" || key === "sessionId" || key === "runId") continue;
    const rule = RULES.get(key);
    const value = options[key as keyof CallOptions];
    if (!rule) refuseUnknownKeys(options, KEYS, "The options object");
    else if (value !== undefined && !rule[0](value)) {
      throw new GloveboxError("INVALID_INPUT", `The option ${key} must be ${rule[1]}.`);
    }
  }
  const { userId, sessionId, runId } = options;
  const who = last.facts;
  if (userId !== who.userId || sessionId !== who.sessionId || runId !== who.runId) {
    const facts = { userId, sessionId, runId };
    last = { scope: scopeOf(facts), facts };
  }
  return last.scope;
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
export function factsOf(options: CallOptions, scope: Scope, limits: Limits): Readonly<CallFacts> {
  const { userId, sessionId, runId, query, traceId, maxTokens, metadata } = options;
  const given = handlesOf(options);
  if (scope === last.scope && (query ?? traceId ?? maxTokens ?? metadata ?? given) === undefined) return last.facts;
  requireJson(metadata, "metadata", limits);
  const handles = given && Object.fromEntries(Object.entries(given).map(([name, own]) => [name, [...own.keys()]]));
  return { userId, sessionId, runId, query, traceId, maxTokens, metadata: metadata as JsonObject | undefined, handles };
}
