import { once } from "node:events";
import type { Command } from "commander";
import { wholeNumber, withExamples } from "../flags.ts";
import { interruption, withKernel } from "../open.ts";
import type { Output } from "../output.ts";

export function addConsole(program: Command, output: Output): void {
  const command = program
    .command("console")
    .description("see and control plugins, runs and artifacts in a browser")
    .option("--port <port>", "the port on loopback (default: a free one)", wholeNumber(65535));

  withExamples(command, "console", "console --port 8800").action(async ({ port = 0 }: { port?: number }) => {
    const { serveConsole } = await import("../../console/index.ts");
    await withKernel(command, output, {}, async (kernel) => {
      const signal = interruption();
      const { url, close } = await serveConsole(kernel, port);
      output.result({ url }, () => {
        output.line(url);
        output.note("Whoever has this address can grant authority and read private data. Ctrl-C ends the console.");
      });
      if (!signal.aborted) await once(signal, "abort");
      await close();
    });
  });
}
