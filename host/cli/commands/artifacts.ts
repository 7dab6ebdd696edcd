import { createWriteStream } from "node:fs";
import { rename, rm, stat } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import type { Command } from "commander";
import { snakeCase } from "../../../src/formats/snake-case.ts";
import type { ArtifactRecord } from "../../kernel/index.ts";
import { cannotWrite } from "../../store/files.ts";
import { describeArtifacts } from "../describe.ts";
import { withExamples } from "../flags.ts";
import { withKernel } from "../open.ts";
import type { Output } from "../output.ts";

interface Flags {
  private?: boolean;
  run?: string;
  output?: string;
}

export function addArtifacts(program: Command, output: Output): void {
  const artifacts = withExamples(program.command("artifacts").description("list and read artifacts"), "artifacts list");
  const add = (usage: string, description: string, ...examples: string[]) =>
    withExamples(artifacts.command(usage).description(description), ...examples).option(
      "--private",
      "include private artifacts",
    );

  const list = add("list", "list artifacts, oldest first", "artifacts list --run ID");
  list.option("--run <id>", "only those of this run").action((flags: Flags) =>
    withKernel(list, output, { engine: false }, async (kernel) => {
      if (flags.run !== undefined) await kernel.runs.show(flags.run);
      const all: ArtifactRecord[] = [];
      let cursor: number | undefined;
      do {
        const page = await kernel.inspect.artifacts({
          runId: flags.run,
          includePrivate: flags.private,
          cursor,
          limit: 1000,
        });
        all.push(...page.items);
        cursor = page.next;
      } while (cursor !== undefined);
      output.result(all, () => describeArtifacts(output, all));
    }),
  );

  const show = add("show <id>", "show an artifact's record", "artifacts show ID");
  show.action((id: string, flags: Flags) =>
    withKernel(show, output, { engine: false }, async (kernel) => {
      output.json(snakeCase(await kernel.inspect.artifact(id, { includePrivate: flags.private })));
    }),
  );

  const get = add("get <id>", "write an artifact's content", "artifacts get ID -o predictions.csv");
  get.option("-o, --output <file>", "the file to write (default: standard output)").action((id: string, flags: Flags) =>
    withKernel(get, output, { engine: false }, async (kernel) => {
      const view = { includePrivate: flags.private };
      const record = await kernel.inspect.artifact(id, view);
      if (flags.output !== undefined) {
        await save(kernel.inspect.stream(id, view), flags.output);
        output.result({ ...record, file: flags.output }, () => output.note(`Wrote ${flags.output}`));
      } else if (output.isJson) {
        const content = Buffer.from(await kernel.inspect.read(id, view)).toString("base64");
        output.json(snakeCase({ ...record, contentBase64: content }));
      } else if (process.stdout.isTTY) {
        // A plugin wrote these bytes, and a terminal would obey the escapes in them.
        output.line(new TextDecoder().decode(await kernel.inspect.read(id, view)).replaceAll("\r\n", "\n"));
      } else {
        await pipeline(kernel.inspect.stream(id, view), process.stdout, { end: false });
      }
    }),
  );
}

/** The file appears only once its hash has been checked, and until then an older one stays as it was. */
async function save(content: AsyncIterable<Uint8Array>, file: string): Promise<void> {
  const isDevice = (await stat(file).catch(() => undefined))?.isFile() === false;
  const partial = isDevice ? file : `${file}.${process.pid}.partial`;
  try {
    await pipeline(content, createWriteStream(partial));
    if (!isDevice) await rename(partial, file);
  } catch (cause) {
    if (!isDevice) await rm(partial, { force: true });
    throw cannotWrite(file, cause);
  }
}
