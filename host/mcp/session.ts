import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import type { ErrorInfo, Kernel, LogLine, ToolOptions, Who } from "../kernel/index.ts";

export interface McpOptions {
  /** Every call is this user's, unless the session is given its scope. */
  userId?: string;
  tools: ToolOptions;
  /** Offers just a search tool and this one, in place of the tools themselves. */
  through: "call_tool" | "run_code" | undefined;
  /** What the server tells clients that it is. */
  version: string;
  onLog(line: LogLine): void;
  /** Faults of the transport or of a client. */
  onError(error: Error): void;
  /** The parent of each call's span. */
  traceparent?: string | undefined;
  /** What a client is told of a call's failure. Default: all. */
  shownError?(error: ErrorInfo): ErrorInfo;
}

/** One stdio connection, or one HTTP token. Nothing that a client sends has a part in its scope. */
export class Session {
  readonly kernel: Kernel;
  readonly options: McpOptions;
  readonly who: Pick<Who, "userId" | "sessionId">;
  /** Tells which list has changed. */
  readonly changes = new EventEmitter<{ tools: []; resources: [] }>().setMaxListeners(0);
  readonly close: () => void;

  /** Throws now for options that would fail every request. */
  constructor(kernel: Kernel, options: McpOptions, who?: Session["who"]) {
    kernel.tools("mcp", { ...options.tools, capabilities: [] });
    this.kernel = kernel;
    this.options = options;
    this.who = who ?? { userId: options.userId, sessionId: `mcp-${randomUUID()}` };
    const unwatch = kernel.watchTools(() => this.changes.emit("tools"));
    const release = kernel.keepAlive(this.who);
    this.close = () => {
      unwatch();
      release();
    };
  }
}
