// `npm run docs` makes the table of docs/errors.md from these comments.
export const ERROR_CODES = [
  /** A manifest breaks a rule. Fix: Correct each `file:line` in the message. */
  "INVALID_MANIFEST",
  /**
   * A folder or ZIP has no manifest, an unsafe entry, or too much in it.
   * Fix: Check the path, or use `glovebox pack`.
   */
  "INVALID_PACKAGE",
  /** A contract breaks a rule, or does not fit its plugins. Fix: Correct each `file:line` in the message. */
  "INVALID_CONTRACT",
  /** An input, artifact, option or flag is wrong or missing. Fix: Correct the named field. Nothing is coerced. */
  "INVALID_INPUT",
  /** A plugin's result breaks a rule. Fix: Declare the metric or kind, or return bytes as an artifact. */
  "INVALID_RESULT",
  /** There is no such capability, plugin, run or evaluation. Fix: Check the name, or add `--plugin`. */
  "NOT_FOUND",
  /**
   * The plugin is disabled or tripped, or lacks a dependency or hook.
   * Fix: Enable it, wait for its trial call, or supply what it lacks.
   */
  "UNAVAILABLE",
  /**
   * A name is taken, or the thing's state forbids this.
   * Fix: Choose another name or version, or disable what holds it.
   */
  "CONFLICT",
  /** Bundling, the plugin's top level or `start()` failed. Fix: `glovebox check` gives the line. */
  "LOAD_FAILED",
  /** The plugin returned an `error`. Fix: Follow its message and `pluginCode`. */
  "PLUGIN_FAILED",
  /** The plugin threw. Fix: `stack` points to its author's lines. */
  "PLUGIN_THREW",
  /** The call passed its deadline. Fix: Raise the manifest's `limits.timeout_ms`. If it names overload, try later. */
  "TIMEOUT",
  /** A process, or all together, passed a memory limit. Fix: Stream large artifacts, or raise the named limit. */
  "MEMORY_LIMIT",
  /** The process died or broke the protocol. Fix: Call again, if that is safe. */
  "CRASHED",
  /** The caller's signal aborted, or the kernel closed. Fix: Call again if it is still wanted. */
  "CANCELLED",
  /** A size, depth, count or rate passed a limit. Fix: Send less, or raise the named limit. */
  "LIMIT_EXCEEDED",
  /** A run's budget, a user's attempts or a tenant's quota is used up. Fix: Raise it, or wait for the next period. */
  "BUDGET_EXCEEDED",
  /**
   * A permission or secret is missing, or a hook refused.
   * Fix: Declare it in the manifest, and run the command in the message.
   */
  "PERMISSION_DENIED",
  /** Untrusted code would see or make private data. Fix: Review it, then `glovebox plugins trust ID`. */
  "NOT_TRUSTED",
  /**
   * The id is unknown, private, or another scope's. All three look alike.
   * Fix: Use the `userId` and `sessionId` that stored it.
   */
  "ARTIFACT_NOT_FOUND",
  /** Content does not match its hash. Fix: Restore what `glovebox verify` lists from a backup. */
  "ARTIFACT_CORRUPT",
  /**
   * An evaluator failed. The caller gets at most a declared `pluginCode` and its text.
   * Fix: See `glovebox runs show ID --private`, or `kernel.inspect.attempts()`.
   */
  "EVALUATION_FAILED",
  /** There is no Node 24 with isolated-vm. Fix: Run `glovebox setup`. */
  "ENGINE_MISSING",
  /** The work needs the jail, and this machine has none. Fix: Follow `glovebox doctor`. */
  "JAIL_MISSING",
  /**
   * The data folder cannot be opened or written.
   * Fix: Free space, or correct its owner and mode. Then resume any run.
   */
  "STORE_FAILED",
  /** A fault in Glovebox. Fix: Report it, with the message. */
  "INTERNAL",
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number];

/** An error as data: what a result, a report or `--json` holds. */
export interface ErrorInfo {
  code: ErrorCode;
  message: string;
  /** The plugin's own code. It is kept apart so that a plugin cannot pose as the kernel. */
  pluginCode?: string;
  /** The plugin's stack, in its author's files and lines. */
  stack?: string;
}

/** Every error that Glovebox throws on purpose. Its message names the cause and the fix. */
export class GloveboxError extends Error {
  override readonly name = "GloveboxError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For the operator. A plugin is never told what an `INTERNAL` error says. */
export function errorInfo(error: unknown): ErrorInfo {
  return { code: error instanceof GloveboxError ? error.code : "INTERNAL", message: messageOf(error) };
}
