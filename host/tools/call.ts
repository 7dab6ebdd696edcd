import { basename } from "node:path";
import { errorInfo, GloveboxError } from "../../src/errors.ts";
import { readArtifactFields } from "../../src/formats/artifact-fields.ts";
import { describeValue } from "../../src/formats/wording.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import type { CallResult } from "../../src/values/result.ts";
import type { Scope } from "../../src/values/scope.ts";
import type { Parent } from "../calls/call.ts";
import type { Calls } from "../calls/calls.ts";
import { type CallOptions, readScope } from "../calls/options.ts";
import type { Catalogue } from "../registry/registry.ts";
import type { Services } from "../services/services.ts";
import { RANDOM_ID } from "../store/part.ts";
import { everyFault, type Lookup, readArguments, withoutRefusedNulls } from "./arguments.ts";
import { openOffered } from "./files.ts";
import { loadImages } from "./images.ts";
import { ARTIFACT_URI } from "./names.ts";
import { markPromised } from "./reply.ts";

type Environment = Services["environment"];

export interface ToolCall {
  /** Resolves tool names, and only those that are offered. */
  catalogue: Catalogue;
  name: string;
  args: unknown;
  options: CallOptions;
  /** The real path of the folder whose files may stand for artifacts. */
  folder: string | undefined;
  /** Set if a script makes the call. */
  parent?: Parent;
}

/** A model's call. It goes the way of any other call, once its arguments are inputs and artifact ids. */
export async function callTool(calls: Calls, environment: Environment, call: ToolCall): Promise<CallResult> {
  const { catalogue, name, args, options, folder, parent } = call;
  const { store, limits } = environment;
  const scope = readScope(options);
  const route = catalogue.resolve(name);
  const read = readArguments(route.capability, args, limits);
  if (route.capability.jsonSchema) {
    read.inputs = await withoutRefusedNulls(route, read.inputs, limits, scope.fairnessKey, options.signal);
  }

  const ids = new Map<string, string>();
  const lookups = new Map<string, Lookup>();
  // The application's own choice of an artifact wins over the model's.
  for (const [input, given] of Object.entries({ ...read.artifacts, ...options.artifacts })) {
    if (given === undefined) continue;
    try {
      const { id, kind } = await findArtifact(given, folder, scope, environment);
      ids.set(input, id);
      lookups.set(input, { kind });
    } catch (error) {
      if (!(error instanceof GloveboxError) || error.code === "STORE_FAILED") throw error;
      lookups.set(input, { error: errorInfo(error) });
      // No artifact has this id, so the call is refused, logged and observed like any other with a bad argument.
      ids.set(input, "");
    }
  }
  const result = await calls.call(
    catalogue,
    name,
    read.inputs,
    { ...options, artifacts: Object.fromEntries(ids) },
    { parent },
  );
  if (result.error?.code === "INVALID_INPUT" || result.error?.code === "ARTIFACT_NOT_FOUND") {
    result.error = (await everyFault(route, read.inputs, lookups, limits, scope.fairnessKey)) ?? result.error;
  }
  if (parent) return result;
  await loadImages(result.artifacts, (artifact) => store.content.read(artifact));
  if (route.kind !== "evaluation" && route.capability.outputSchema?.length) markPromised(result.observations);
  return result;
}

async function findArtifact(
  given: unknown,
  folder: string | undefined,
  scope: Scope,
  { store, limits }: Environment,
): Promise<ArtifactRecord> {
  if (typeof given !== "string") {
    throw new GloveboxError("INVALID_INPUT", `It must be an artifact's id, not ${describeValue(given)}.`);
  }
  const id = given.startsWith(ARTIFACT_URI) ? given.slice(ARTIFACT_URI.length) : given;
  if (folder === undefined || RANDOM_ID.test(id)) return store.artifacts.get(id, scope);

  const fields = readArtifactFields({ name: basename(given) }, limits);
  const file = await openOffered(folder, given, store);
  try {
    if (typeof fields === "string") throw new GloveboxError("INVALID_INPUT", `The file's ${fields}`);
    return await store.activeUsers.during(scope.userId, () =>
      store.content.withStaged(file.createReadStream({ autoClose: false }), (content) =>
        store.artifacts.put({ ...fields, content }, scope),
      ),
    );
  } finally {
    await file.close();
  }
}
