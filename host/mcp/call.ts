import type { CallToolResult, ServerContext } from "@modelcontextprotocol/server";
import type { ErrorInfo } from "../../src/errors.ts";
import { formatBytes } from "../../src/limits.ts";
import { type CallResult, failedResult } from "../../src/values/result.ts";
import { type CallToolOptions, toolResult } from "../kernel/index.ts";
import { MAX_MESSAGE_BYTES, sizeOf } from "./messages.ts";
import type { Session } from "./session.ts";

export function toolError(error: ErrorInfo): CallToolResult {
  return toolResult(failedResult(error), "mcp");
}

export function callTool(
  session: Session,
  name: string,
  args: unknown,
  context: ServerContext,
): Promise<CallToolResult> {
  return answer(session, context, (options) => session.kernel.callTool(name, args, options));
}

export function runCode(session: Session, source: string, context: ServerContext): Promise<CallToolResult> {
  return answer(session, context, (options) => session.kernel.runCode(source, options));
}

async function answer(
  session: Session,
  context: ServerContext,
  call: (options: CallToolOptions) => Promise<CallResult>,
): Promise<CallToolResult> {
  const { who, options, changes } = session;
  const { signal } = context.mcpReq;
  const onProgress = progressSender(context);
  const result = await call({
    ...options.tools,
    ...who,
    // The model still knows what it has read after its client has connected again, as a new session.
    marksUser: true,
    signal,
    traceparent: options.traceparent,
    onProgress,
    onLog: options.onLog,
  });
  if (result.artifacts.length > 0) changes.emit("resources");
  if (result.error?.code === "INTERNAL" || result.error?.code === "STORE_FAILED") {
    options.onError(new Error(result.error.message));
  }
  if (result.error && options.shownError) result.error = options.shownError(result.error);
  return toolResult(result, "mcp");
}

/** The reply, if a message can hold it. */
export function fitted(reply: CallToolResult): CallToolResult {
  const size = sizeOf(reply);
  if (size <= MAX_MESSAGE_BYTES) return reply;
  const problem = `The tool ran, but its reply is ${formatBytes(size)}; the limit is ${formatBytes(MAX_MESSAGE_BYTES)}.`;
  return toolError({ code: "LIMIT_EXCEEDED", message: `${problem} Ask for less, or have it return an artifact.` });
}

function progressSender({ mcpReq }: ServerContext): ((progress: number, message: string) => void) | undefined {
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken === undefined) return undefined;
  let last = -1;
  return (progress, message) => {
    // The protocol wants each figure above the last.
    if (progress <= last) return;
    last = progress;
    const params = { progressToken, progress, total: 1, ...(message && { message }) };
    // It fails only when the client has gone, and then the call is cancelled anyway.
    mcpReq.notify({ method: "notifications/progress", params }).catch(() => {});
  };
}
