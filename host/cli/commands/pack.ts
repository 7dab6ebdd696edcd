import { writeFile } from "node:fs/promises";
import type { Command } from "commander";
import { GloveboxError } from "../../../src/errors.ts";
import { formatBytes } from "../../../src/limits.ts";
import { cannotWrite } from "../../store/files.ts";
import { withExamples } from "../flags.ts";
import { withKernel } from "../open.ts";
import type { Output } from "../output.ts";

export function addPack(program: Command, output: Output): void {
  const command = program.command("pack <dir>").description("make a plugin's ZIP, with its npm imports inside");
  withExamples(command, "pack ./weather -o weather.zip")
    .option("-o, --output <file>", "the ZIP to write (default: ID-VERSION.zip)")
    .action((dir: string, flags: { output?: string }) =>
      withKernel(command, output, { engine: false }, async ({ plugins }) => {
        // A slip such as `-o plugin.yaml` would overwrite a source.
        if (flags.output !== undefined && !/\.zip$/i.test(flags.output)) {
          throw new GloveboxError("INVALID_INPUT", `A package's name ends in .zip, and ${flags.output} does not.`);
        }
        const zip = await plugins.pack(dir);
        // Opened as an operator's kernel would, so the digest is the one that they will see.
        const { manifest, digest } = await plugins.load(zip);
        const { id, version } = manifest;
        const file = flags.output ?? `${id.replaceAll(":", "_")}-${version}.zip`;
        await writeFile(file, zip).catch((cause: unknown) => {
          throw cannotWrite(file, cause);
        });
        output.result({ id, version, digest, file, size: zip.length }, () =>
          output.line(`Wrote ${file}: ${id} ${version}, ${formatBytes(zip.length)}, digest ${digest}`),
        );
      }),
    );
}
