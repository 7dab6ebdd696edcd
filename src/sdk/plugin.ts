import type { ArtifactType, Visibility } from "../values/artifact.ts";
import type { Artifact, Context, EvaluationContext, StartContext } from "./context.ts";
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
  /** For an evaluator. It runs when an evaluation is created, and what it throws goes to the operator. */
  checkTargets?(ctx: Context & { evaluation: EvaluationContext }): Awaitable<void>;
  /** For a plugin of type `reasoner`. It is called anew for each decision. */
  createReasoner?(): Awaitable<Reasoner<unknown>>;
}

/** A reasoner need have no capabilities, and so no `execute`. */
type ReasonerPlugin = Partial<Plugin> & Required<Pick<Plugin, "createReasoner">>;

/** One member of the union `Calls`, which `glovebox types` makes from a manifest. */
interface Call {
  capability: string;
  inputs: object;
  artifactInputs: object;
}

type ContextOf<Names> = Omit<Context, "resolvedArtifacts"> & { resolvedArtifacts: { [Name in keyof Names]: Artifact } };

/** A union of tuples, so that testing `capability` narrows the other parameters. */
type Arguments<Calls> = Calls extends Call
  ? [capability: Calls["capability"], inputs: Calls["inputs"], ctx: ContextOf<Calls["artifactInputs"]>]
  : never;

/**
 * TypeScript matches a union of tuples only with a function that names every parameter. The second member lets the last
 * be left out. Its two unlike signatures keep it from lending its own types to the parameters.
 */
type Method<Args extends unknown[], Result> =
  ((...args: Args) => Result) | { (...args: never[]): Result; <_>(...args: never[]): Result };

type EstimateArguments<Calls> = Calls extends Call ? [capability: Calls["capability"], inputs: Calls["inputs"]] : never;

interface TypedPlugin<Calls> extends Omit<Plugin, "execute" | "estimateCost"> {
  execute: Method<Arguments<Calls>, Awaitable<PluginResult>>;
  estimateCost?: Method<EstimateArguments<Calls>, Awaitable<Record<string, number>>>;
}

/**
 * Gives a plugin its types. Export the result as the entry point's default. `Types` is the `Calls` that
 * `glovebox types` makes, or else the type of the inputs.
 */
export function definePlugin<Types = Record<string, unknown>>(
  plugin: [Types] extends [Call] ? TypedPlugin<Types> : Plugin<Types>,
): Plugin<Types extends Call ? Types["inputs"] : Types>;
export function definePlugin(plugin: ReasonerPlugin): Plugin;
export function definePlugin(plugin: Partial<Plugin>): Partial<Plugin> {
  if (plugin?.createReasoner) plugin.execute ??= () => ({ error: "This reasoner has no execute()." });
  return plugin;
}
