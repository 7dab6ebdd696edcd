// What the bearer of a token is told of a failure: nothing of the server.
import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import type { ErrorCode, ErrorInfo } from "../../src/errors.ts";

/** Only the operator can act on these, and their messages describe the machine. */
const OPERATORS: ErrorCode[] = ["INTERNAL", "STORE_FAILED", "ARTIFACT_CORRUPT", "ENGINE_MISSING", "JAIL_MISSING"];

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
