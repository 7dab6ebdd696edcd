// The `ctx` of a direct test.

import { AsyncLocalStorage } from "node:async_hooks";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { GloveboxError } from "../../src/errors.ts";
import { DEFAULT_MAX_TOKENS } from "../../src/protocol/payloads.ts";
import type { Context, StartContext } from "../../src/sdk/context.ts";
import type { Handle } from "../../src/sdk/outside.ts";
import type { Json } from "../../src/values/json.ts";
import { ask } from "./model.ts";
import type { TestCallOptions, TestOptions } from "./shared.ts";
import type { Shelf } from "./shelf.ts";

export interface DirectOptions extends TestOptions {
  /** Stand-ins for parts of `ctx`. `fetch` is also the global one, for the plugin alone. */
  ctx?: Partial<Pick<Context, "fetch" | "exec" | "asset" | "call">> & {
    [Name in "files" | "db" | "vectors"]?: Partial<Context[Name]>;
  };
}

export function startContext(folder: string, { config = {}, ctx }: DirectOptions): StartContext {
  return { config, asset: ctx?.asset ?? (async (name) => new Uint8Array(await readFile(join(folder, name)))) };
}

function missing(name: string, option = `ctx.${name}`): () => Promise<never> {
  const message = `ctx.${name} has no stand-in. Pass ${option} to direct(), or test with sandboxed().`;
  return () => Promise.reject(new GloveboxError("UNAVAILABLE", message));
}

export const fetchFor = ({ ctx }: DirectOptions): Context["fetch"] => ctx?.fetch ?? missing("fetch");

/** Has the stand-in's methods, and refuses every other. */
function service<Service extends object>(name: string, standIn: Partial<Service> = {}): Service {
  return new Proxy(standIn, {
    get: (own, key) => Reflect.get(own, key) ?? (key === "then" ? undefined : missing(`${name}.${String(key)}`)),
  }) as Service;
}

function handle(object: object | undefined): Handle | undefined {
  if (!object) return undefined;
  const own = Object.entries(object).filter(([, value]) => typeof value === "function");
  return Object.fromEntries(own.map(([name, run]) => [name, async (...args: unknown[]) => run.apply(object, args)]));
}

export function contextFor(
  { folder, pluginId, shelf }: { folder: string; pluginId: string; shelf: Shelf },
  options: DirectOptions,
  call: TestCallOptions,
  given: Pick<Context, "resolvedArtifacts" | "evaluation">,
): Context {
  const { api = {}, llm, ctx = {} } = options;
  const { query = "", userId = "", sessionId = "", traceId = "", maxTokens = DEFAULT_MAX_TOKENS } = call;
  const deadline = call.timeoutMs === undefined ? [] : [AbortSignal.timeout(call.timeoutMs)];
  const signal = AbortSignal.any([...deadline, ...(call.signal ? [call.signal] : [])]);
  const who = { userId, sessionId, runId: "" };
  return {
    ...{ ...who, query, traceId, maxTokens, signal, ...given, ...startContext(folder, options) },
    metadata: (call.metadata ?? {}) as Context["metadata"],
    progress: (fraction, message = "") => call.onProgress?.(fraction, message),
    readArtifact: (id) => shelf.read(id),
    artifactGraph: () => shelf.list(),
    ...{ memory: handle(call.memory), cache: handle(call.cache), router: handle(call.router) },
    async api<Value>(name: string, args?: unknown) {
      const run = Object.hasOwn(api, name) ? api[name] : undefined;
      if (!run) return missing(`api("${name}")`, "it in the option api")();
      return (await run(args as Json, { ...who, tenantId: "", traceId: "", pluginId, digest: "", signal })) as Value;
    },
    llm: { complete: llm ? (request) => ask(llm, { maxTokens, ...request }) : missing("llm", "the option llm") },
    fetch: fetchFor(options),
    call: ctx.call ?? missing("call"),
    exec: ctx.exec ?? missing("exec"),
    files: service("files", ctx.files),
    db: service("db", ctx.db),
    vectors: service("vectors", ctx.vectors),
  };
}

const current = new AsyncLocalStorage<typeof fetch>();
let live = 0;
let original = globalThis.fetch;

/** The global `fetch` is `standIn` for `work` alone, so that a direct test never reaches the network by accident. */
export async function withFetch<Result>(standIn: typeof fetch, work: () => Result): Promise<Awaited<Result>> {
  if (live++ === 0) {
    const outer = globalThis.fetch;
    original = outer;
    globalThis.fetch = (...args) => (current.getStore() ?? outer)(...args);
  }
  try {
    return await current.run(standIn, work);
  } finally {
    if (--live === 0) globalThis.fetch = original;
  }
}
