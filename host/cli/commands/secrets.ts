import { createInterface } from "node:readline/promises";
import type { Command } from "commander";
import { GloveboxError } from "../../../src/errors.ts";
import { formatBytes, KiB } from "../../../src/limits.ts";
import { withExamples } from "../flags.ts";
import { withKernel } from "../open.ts";
import type { Output } from "../output.ts";
import { deciding, FOR_VERSION } from "./decisions.ts";

/** More than any server takes in a header. */
const MAX_SECRET_BYTES = 64 * KiB;

export function addSecrets(program: Command, output: Output): void {
  const example = "secrets set acme.weather api_key < key.txt";
  const group = program.command("secrets").description("set the secrets that the kernel adds to a plugin's requests");
  withExamples(group, example);

  const set = group.command("set <id> <name>").description("set a secret, read from standard input");
  withExamples(set, example)
    .option(...FOR_VERSION)
    .action(async (id: string, name: string, { forVersion }: { forVersion?: string }) => {
      const value = process.stdin.isTTY ? await askUnseen(output, name) : await readPiped();
      await deciding(set, output, ({ secrets }) => secrets.set(id, name, value.trim(), { version: forVersion }));
    });

  const list = group.command("list <id>").description("list a plugin's secrets, without their values");
  withExamples(list, "secrets list acme.weather").action((id: string) =>
    withKernel(list, output, { engine: false }, async ({ secrets }) => {
      const found = await secrets.list(id);
      const rows = found.map(({ name, isSet, hosts }) => [name, isSet ? "set" : "not set", hosts.join(", ")]);
      output.result(found, () => output.table(["NAME", "STATE", "HOSTS"], rows));
    }),
  );

  const remove = group.command("remove <id> <name>").description("remove a secret");
  withExamples(remove, "secrets remove acme.weather api_key").action((id: string, name: string) =>
    deciding(remove, output, ({ secrets }) => secrets.remove(id, name)),
  );

  const rotate = group
    .command("rotate-key")
    .description("move every secret from GLOVEBOX_OLD_SECRET_KEY to GLOVEBOX_SECRET_KEY")
    .option("--lost", "the old key is lost: erase the secrets and the receipts' key");
  withExamples(rotate, "secrets rotate-key").action(({ lost }: { lost?: boolean }) =>
    withKernel(rotate, output, { engine: false }, async ({ secrets }) => {
      await secrets.rotateKey({ oldKey: process.env.GLOVEBOX_OLD_SECRET_KEY, lost });
      output.result({ rotated: true }, () => output.line("The new key is in use. Restart running kernels with it."));
    }),
  );
}

async function readPiped(): Promise<string> {
  let bytes = Buffer.alloc(0);
  for await (const chunk of process.stdin) {
    bytes = Buffer.concat([bytes, chunk]);
    if (bytes.length <= MAX_SECRET_BYTES) continue;
    throw new GloveboxError("INVALID_INPUT", `A secret is at most ${formatBytes(MAX_SECRET_BYTES)}. Check the input.`);
  }
  return new TextDecoder().decode(bytes);
}

async function askUnseen(output: Output, name: string): Promise<string> {
  // With no output, nothing that is typed is shown.
  const terminal = createInterface({ input: process.stdin, terminal: true });
  output.note(`Type or paste ${name}, then press Enter. It is not shown.`);
  try {
    for await (const line of terminal) return line;
    throw new GloveboxError("CANCELLED", "The secret was not changed.");
  } finally {
    terminal.close();
  }
}
