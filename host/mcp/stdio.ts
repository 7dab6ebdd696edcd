import { StdioServerTransport, serveStdio as serve } from "@modelcontextprotocol/server/stdio";
import type { Kernel } from "../kernel/index.ts";
import { MAX_REQUEST_BYTES } from "./messages.ts";
import { createLastingServer } from "./server.ts";
import { type McpOptions, Session } from "./session.ts";

/** Serves this process's standard input and output, until the client hangs up or the signal aborts. */
export async function serveStdio(kernel: Kernel, options: McpOptions, signal: AbortSignal): Promise<void> {
  const session = new Session(kernel, options);
  const transport = new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: MAX_REQUEST_BYTES });
  const served = serve(() => createLastingServer(session), { transport, onerror: options.onError });
  await new Promise<void>((resolve) => {
    const { onclose } = transport;
    transport.onclose = () => {
      onclose?.();
      resolve();
    };
    signal.addEventListener("abort", () => resolve());
    if (signal.aborted) resolve();
  });
  session.close();
  await served.close();
}
