import { GloveboxError } from "./errors.ts";
import { exact, ROUNDED, roundedBytes } from "./figures.ts";

export const KiB = 1024;
export const MiB = 1024 * KiB;
export const GiB = 1024 * MiB;

/** A timer set for longer than this fires at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;
/** The default of a limit that has no fixed one. */
export const NOT_SET = Number.MAX_SAFE_INTEGER;

// `npm run docs` makes the table of docs/limits.md from the comments below.
/** Every limit and its default. The operator changes them with the `limits` option or in `config.yaml`. */
export const DEFAULT_LIMITS = {
  /** A call, with its wait for a process but without bundling. */
  timeoutMs: 30_000,
  /** A manifest's `timeout_ms`, which is lowered to this. */
  maxTimeoutMs: 600_000,
  /** One `stop()`. */
  stopTimeoutMs: 2_000,
  /** Bundling one plugin. */
  bundleTimeoutMs: 60_000,
  /** The bundler's process. */
  bundleMemoryMb: 2048,

  /** An isolate plugin's process, over its idle size. */
  isolateMemoryMb: 256,
  /** A worker or Python plugin's process, likewise. */
  workerMemoryMb: 512,
  /** Each sample that an evaluator runs. */
  candidateMemoryMb: 512,
  /** A manifest's `memory_mb`, which is lowered to this. */
  maxMemoryMb: 2048,
  /** All plugin processes, programs and databases. If not set, half of the machine's or cgroup's memory. */
  totalMemoryMb: NOT_SET,

  /** Inputs, a request's arguments, or a result without its artifacts. */
  valueBytes: 16 * MiB,
  /** Their nesting. */
  valueDepth: 128,
  /** What a result or a request's arguments cost to parse. */
  valueParts: 2_000_000,
  /** Checking inputs against a `json_schema`. */
  schemaTimeoutMs: 2_000,
  /**
   * One list of artifacts, attempts, runs or leaderboard entries. `artifacts.list()` may have a quarter as many parts.
   */
  listBytes: 64 * MiB,
  /** The kernel's memory for one user's live calls. All users together get twice that. */
  heldBytes: 512 * MiB,

  /** One artifact. */
  artifactBytes: GiB,
  /** One result's artifacts. It may have five times as many `parentNames`. */
  artifactsPerResult: 1_000,
  /** One artifact's metadata. */
  metadataBytes: 64 * KiB,
  /** A scope's artifacts and metadata, private ones aside. */
  scopeBytes: 8 * GiB,
  /** Their number. */
  scopeArtifacts: 100_000,
  /** All that one user has stored. */
  userBytes: 32 * GiB,
  /** One plugin's logged refusals, for one user or run. */
  refusalLogBytes: MiB,
  /**
   * One run's step results, as JSON or at 8 bytes a part if that is more. The step that passes it loses its inputs,
   * observations and logs, and fails the run.
   */
  runResultBytes: 512 * MiB,

  /** One call's logs, plus 16 bytes a line. The rest is cut, with a mark. */
  logBytes: MiB,
  /** An error's text, cut likewise. */
  errorBytes: 4 * KiB,

  /** One call's requests to the kernel. */
  requestsPerCall: 100_000,
  /** Those unanswered at once. The rest wait. */
  openRequests: 64,
  /** The depth of calls between plugins. */
  callDepth: 8,
  /** Calls that one outermost call or script leads to. */
  nestedCalls: 1_000,
  /** A script's text. */
  scriptBytes: 256 * KiB,

  /** One workspace's files. */
  workspaceBytes: GiB,
  /** Their number. */
  workspaceFiles: 10_000,
  /** One call's running programs. */
  programsAtOnce: 4,
  /** One program's output, or one answer of a sample. */
  programOutputBytes: 16 * MiB,
  /** One user's database, or vectors, for one plugin. */
  databaseBytes: 256 * MiB,
  /** One SQL statement or vector search. */
  queryTimeoutMs: 10_000,
  /** One call's network requests. */
  fetchesPerCall: 1_000,
  /** What they send and receive. */
  fetchBytes: GiB,
  /** One process's network requests while it has no call. */
  fetchesOutside: 100,
  /** What they send and receive. */
  fetchOutsideBytes: 16 * MiB,
  /** One call's model requests. */
  llmRequestsPerCall: 100,
  /** Their tokens. */
  llmTokensPerCall: 1_000_000,

  /** One run's steps, with sweeps and a reasoner's actions. */
  runSteps: 100_000,
  /** Steps that run side by side. */
  stepsAtOnce: 32,

  /** One kernel's plugin processes, one spare aside. Past it, calls wait. */
  processes: NOT_SET,
  /** Those of one plugin. */
  processesPerPlugin: NOT_SET,
  /** Calls that wait for one plugin. */
  queuedCalls: 50_000,
  /** Those of one user. */
  queuedCallsPerUser: 10_000,
  /** One token's HTTP requests under way. */
  requestsPerToken: 1_024,
  /** How long an idle process is kept before its `stop()`. */
  idleProcessMs: 60_000,
  /** The same for a wrapped MCP server with no client. */
  idleServerMs: 1_800_000,

  /** A tripped plugin's rest before a trial call. */
  trialAfterMs: 10_000,

  /** A manifest or contract. They may have 131,072 and 524,288 words, marks and line breaks. */
  documentBytes: MiB,

  /** A ZIP, packed. */
  zipBytes: 10 * MiB,
  /** A ZIP, unpacked. */
  zipUnpackedBytes: 50 * MiB,
  /** A ZIP's files. */
  zipFiles: 512,
  /** One plugin's bundle and assets. */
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
