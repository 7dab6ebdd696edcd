// What a client is told of a failure: its status, and nothing of the server.
import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import type { OutgoingHttpHeaders } from "node:http";
import type { ErrorCode, ErrorInfo } from "../../src/errors.ts";
import { OVERLOADED } from "../../src/limits.ts";

/** Any other is 400. */
const STATUS: Partial<Record<ErrorCode, number>> = {
  PERMISSION_DENIED: 403,
  NOT_TRUSTED: 403,
  NOT_FOUND: 404,
  ARTIFACT_NOT_FOUND: 404,
  CONFLICT: 409,
  LIMIT_EXCEEDED: 413,
  BUDGET_EXCEEDED: 429,
  ARTIFACT_CORRUPT: 500,
  STORE_FAILED: 500,
  INTERNAL: 500,
  UNAVAILABLE: 503,
  ENGINE_MISSING: 503,
  JAIL_MISSING: 503,
};

/** Only the operator can act on these, and their messages describe the machine. */
const OPERATORS: ErrorCode[] = ["INTERNAL", "STORE_FAILED", "ARTIFACT_CORRUPT", "ENGINE_MISSING", "JAIL_MISSING"];

export const TRY_AGAIN: [number, OutgoingHttpHeaders] = [429, { "retry-after": "1" }];

/** For a request that was refused. Waiting helps only where the kernel was too busy. */
export function statusOf({ code, message }: ErrorInfo): [number, OutgoingHttpHeaders?] {
  const isQueueFull = code === "LIMIT_EXCEEDED" && /\(limits\.queuedCalls(PerUser)?\)/.test(message);
  const isOverload = isQueueFull || message.endsWith(OVERLOADED);
  return isOverload ? TRY_AGAIN : [STATUS[code] ?? 400];
}

export class Censor {
  readonly #dataDir: string;
  readonly #log: (text: string) => void;
  /** A path is the server's if it starts in one of these, which leaves routes and JSON pointers alone. */
  readonly #roots = new Set(readdirSync("/"));

  constructor(dataDir: string, log: (text: string) => void) {
    this.#dataDir = dataDir;
    this.#log = log;
  }

  error(error: ErrorInfo): ErrorInfo {
    const { code, message, stack } = error;
    if (OPERATORS.includes(code)) {
      const reference = randomBytes(6).toString("hex");
      this.#log(`${reference} ${code}: ${message}`);
      return { code, message: `The server could not do this. Its log has the cause, under ${reference}.` };
    }
    // The plugin's own words, which it could as well have returned.
    if (code === "PLUGIN_FAILED") return error;
    return { ...error, message: this.text(message), ...(stack && { stack: this.text(stack) }) };
  }

  /** For an entry of a tenant's log. One with no code is the plugin's own line. */
  logged({ code, message }: { code?: string; message: string }): string {
    if (code === undefined || code === "PLUGIN_FAILED") return message;
    return OPERATORS.includes(code as ErrorCode) ? "The server could not do this." : this.text(message);
  }

  /** Leaves only the last name of each of the server's paths. */
  text(text: string): string {
    return text
      .replaceAll(this.#dataDir, "/…")
      .replace(/(?<![\w/.~…-])(?:file:\/\/)?\/([^\s/'"`]+)(?:\/[^\s/'"`]+)*\/(?=[^\s/])/g, (path, root) =>
        root === "…" || this.#roots.has(root) ? "…/" : path,
      );
  }
}
