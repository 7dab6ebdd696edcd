import { GloveboxError } from "./errors.ts";
import { exact, ROUNDED, roundedBytes } from "./figures.ts";

export const KiB = 1024;
export const MiB = 1024 * KiB;
export const GiB = 1024 * MiB;

/** The default of a limit that has no fixed one. */
export const NOT_SET = Number.MAX_SAFE_INTEGER;

/** Every limit and its default. The operator changes them with the `limits` option or in `config.yaml`. */
export const DEFAULT_LIMITS = {
  /** A call, bundling aside. */
  timeoutMs: 30_000,
  /** The longest call that a manifest may ask for. */
  maxTimeoutMs: 600_000,
  /** One `stop()`. */
  stopTimeoutMs: 2_000,
  /** Bundling one plugin. */
  bundleTimeoutMs: 60_000,
  bundleMemoryMb: 2048,

  /** A process's growth over its idle size, for each runtime. */
  isolateMemoryMb: 256,
  workerMemoryMb: 512,
  /** Code that an evaluator runs. */
  candidateMemoryMb: 512,
  /** The most memory that a manifest may ask for. */
  maxMemoryMb: 2048,
  /** All plugin processes, programs and databases together. If not set, half of what the machine or its cgroup has. */
  totalMemoryMb: NOT_SET,

  /** Inputs, and a result without its artifacts. */
  valueBytes: 16 * MiB,
  valueDepth: 128,
  /** What parsing one of a plugin's values may cost. `src/values/parts.ts` counts them. */
  valueParts: 2_000_000,
  /** Checking one call's inputs against a `json_schema`. */
  schemaTimeoutMs: 2_000,
  /** The records that one listing of a scope's artifacts gives. */
  listBytes: 64 * MiB,
  /** What the kernel keeps in its own memory for one user's live calls. For all users it keeps twice that. */
  heldBytes: 512 * MiB,

  artifactBytes: GiB,
  artifactsPerResult: 1_000,
  /** One artifact's metadata. */
  metadataBytes: 64 * KiB,
  /** The artifacts of one scope, with their metadata. Private ones do not count. */
  scopeBytes: 8 * GiB,
  scopeArtifacts: 100_000,
  /** All that one user has stored, across sessions and plugins. Private artifacts do not count. */
  userBytes: 32 * GiB,
  /** The logged refusals of one plugin, for one user or run. */
  refusalLogBytes: MiB,
  /** The stored results of one run's steps, which its report holds all at once. */
  runResultBytes: 512 * MiB,

  /** Logs of one call, and an error's text. Both are cut with a mark. */
  logBytes: MiB,
  errorBytes: 4 * KiB,

  /** Requests to the kernel: in all for one call, and unanswered at once. */
  requestsPerCall: 100_000,
  openRequests: 64,
  /** `ctx.call` and scripts: how deep calls may nest, and how many one outermost call may lead to. */
  callDepth: 8,
  nestedCalls: 1_000,
  /** A script's text. */
  scriptBytes: 256 * KiB,

  /** Files in one workspace: their size in all, and their number. */
  workspaceBytes: GiB,
  workspaceFiles: 10_000,
  /** Programs that one call runs at once, and what one prints. */
  programsAtOnce: 4,
  programOutputBytes: 16 * MiB,
  /** One user's database, and one user's vectors, for one plugin. */
  databaseBytes: 256 * MiB,
  /** One SQL statement or vector search. */
  queryTimeoutMs: 10_000,
  /** `fetch`: requests of one call, and the bytes that they send and receive in all. */
  fetchesPerCall: 1_000,
  fetchBytes: GiB,
  /** The same for one process while it has no call. */
  fetchesOutside: 100,
  fetchOutsideBytes: 16 * MiB,
  /** One call's requests to the model, and the tokens that they use in all. */
  llmRequestsPerCall: 100,
  llmTokensPerCall: 1_000_000,

  /** Steps of one run, sweeps and a reasoner's actions included, and how many run side by side. */
  runSteps: 100_000,
  stepsAtOnce: 32,

  /** Caps on processes: of the whole kernel, and of one plugin. If not set, memory alone decides. */
  processes: NOT_SET,
  processesPerPlugin: NOT_SET,
  /** Calls that wait for one plugin: in all, and of one user. */
  queuedCalls: 50_000,
  queuedCallsPerUser: 10_000,
  /** HTTP requests that one token may have under way. */
  requestsPerToken: 1_024,
  /** How long a process with no calls is kept. */
  idleProcessMs: 60_000,
  /** The same for a wrapped MCP server, unless its client is connected. */
  idleServerMs: 1_800_000,

  /** How long a tripped plugin rests before it gets a trial call. */
  trialAfterMs: 10_000,

  /** A manifest or a contract. */
  documentBytes: MiB,

  zipBytes: 10 * MiB,
  zipUnpackedBytes: 50 * MiB,
  zipFiles: 512,
  /** All that is bundled into one plugin, its assets included. */
  packageBytes: 256 * MiB,

  /** Plain calls kept in the call log. */
  callLogEntries: 1_000_000,
};

export type Limits = Readonly<typeof DEFAULT_LIMITS>;

/** With the exact count where the unit rounds it, so that a size just past a limit does not read as the limit. */
export function formatBytes(bytes: number): string {
  const size = roundedBytes(bytes);
  return size.startsWith(ROUNDED) ? `${size} (${exact(bytes)} B)` : size;
}

/** Ends the message for work that found no room. */
export const OVERLOADED =
  "The kernel is overloaded. Try again later, or raise limits.totalMemoryMb or any cap on processes.";

/** The refusal for passing a limit. `what` reads as a clause: "The result has 1,200 artifacts". */
export function limitExceeded(what: string, limits: Limits, name: keyof Limits): GloveboxError {
  const value = name.endsWith("Bytes") ? formatBytes(limits[name]) : exact(limits[name]);
  return new GloveboxError("LIMIT_EXCEEDED", `${what}; the limit is ${value} (limits.${name}).`);
}

export function userIsFull(limits: Limits): GloveboxError {
  return limitExceeded("This user would have too much stored, in all sessions and plugins", limits, "userBytes");
}

export function inputsTooLarge(limits: Limits): GloveboxError {
  return limitExceeded("The inputs are too large. Pass large data as an artifact", limits, "valueBytes");
}
