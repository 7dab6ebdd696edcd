import type { ArtifactType, Visibility } from "../values/artifact.ts";
import type { Context, StartContext } from "./context.ts";
import type { Reasoner } from "./reasoner.ts";

export interface PluginArtifact {
  /** A plain file name, unique in the result. */
  name: string;
  content: string | Uint8Array | AsyncIterable<Uint8Array> | ReadableStream<Uint8Array>;
  type?: ArtifactType;
  /** One of the capability's `artifact_outputs`. */
  kind?: string;
  mediaType?: string;
  metadata?: Record<string, unknown>;
  /** Names of earlier artifacts in the same result. */
  parentNames?: string[];
  visibility?: Visibility;
}

export interface PluginResult {
  /** Defaults to "there is no `error`". */
  success?: boolean;
  metrics?: Record<string, number>;
  observations?: Record<string, unknown>;
  artifacts?: PluginArtifact[];
  resourceUsage?: Record<string, number>;
  error?: string | { code?: string; message: string };
}

type Awaitable<T> = T | Promise<T>;

export interface Plugin<Inputs = Record<string, unknown>> {
  execute(capability: string, inputs: Inputs, ctx: Context): Awaitable<PluginResult>;
  /** Runs once for each instance, before its first call. */
  start?(context: StartContext): Awaitable<void>;
  /** Runs when an instance is shut down, also after a failed `start()`. */
  stop?(): Awaitable<void>;
  /** What a call would use, by budget name. It must not do the work itself. */
  estimateCost?(capability: string, inputs: Inputs): Awaitable<Record<string, number>>;
  /** For a plugin of type `reasoner`. It is called anew for each decision. */
  createReasoner?(): Awaitable<Reasoner<unknown>>;
}

/** A reasoner need have no capabilities, and so no `execute`. */
type ReasonerPlugin = Partial<Plugin> & Required<Pick<Plugin, "createReasoner">>;

/** Gives a plugin its types. Export the result as the entry point's default. */
export function definePlugin<Inputs = Record<string, unknown>>(plugin: Plugin<Inputs>): Plugin<Inputs>;
export function definePlugin(plugin: ReasonerPlugin): Plugin;
export function definePlugin(plugin: Partial<Plugin>): Partial<Plugin> {
  if (plugin?.createReasoner) plugin.execute ??= () => ({ error: "This reasoner has no execute()." });
  return plugin;
}
