export const ERROR_CODES = [
  "INVALID_MANIFEST",
  "INVALID_PACKAGE",
  "INVALID_CONTRACT",
  "INVALID_INPUT",
  "INVALID_RESULT",
  "NOT_FOUND",
  "UNAVAILABLE",
  "CONFLICT",
  "LOAD_FAILED",
  "PLUGIN_FAILED",
  "PLUGIN_THREW",
  "TIMEOUT",
  "MEMORY_LIMIT",
  "CRASHED",
  "CANCELLED",
  "LIMIT_EXCEEDED",
  "BUDGET_EXCEEDED",
  "PERMISSION_DENIED",
  "NOT_TRUSTED",
  "ARTIFACT_NOT_FOUND",
  "ARTIFACT_CORRUPT",
  "EVALUATION_FAILED",
  "ENGINE_MISSING",
  "JAIL_MISSING",
  "STORE_FAILED",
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
