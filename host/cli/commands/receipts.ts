import { writeFile } from "node:fs/promises";
import type { Command } from "commander";
import { GloveboxError, messageOf } from "../../../src/errors.ts";
import { parseJson } from "../../../src/formats/json.ts";
import { DEFAULT_LIMITS, MiB } from "../../../src/limits.ts";
import { commitment } from "../../evaluations/receipts/statement.ts";
import { type Receipt, type ReceiptStatement, verifyReceipt } from "../../kernel/index.ts";
import { hashStream, readDocument, readUserFile } from "../../store/files.ts";
import { mark } from "../describe.ts";
import { repeatable, withExamples } from "../flags.ts";
import { withKernel } from "../open.ts";
import type { Output } from "../output.ts";

/** Room for a leaderboard of 100,000 users. */
const RECEIPT_BYTES = 128 * MiB;

interface VerifyFlags {
  key: string;
  submitted?: string[];
  salt?: string[];
  target?: string[];
}

export function withReceiptFlag(command: Command): Command {
  return command.option("--receipt <file>", "write a signed receipt of the result");
}

export async function saveReceipt(file: string, receipt: Receipt): Promise<void> {
  try {
    await writeFile(file, `${JSON.stringify(receipt)}\n`);
  } catch (cause) {
    throw new GloveboxError("INVALID_INPUT", `The receipt cannot be written to ${file}: ${messageOf(cause)}`, {
      cause,
    });
  }
}

export function addReceipts(program: Command, output: Output): void {
  const group = program.command("receipts").description("check signed receipts of scores");
  withExamples(group, "receipts key > key.pem", "receipts verify receipt.json --key key.pem");

  const key = group.command("key").description("print the public key that checks this data folder's receipts");
  withExamples(key, "receipts key > key.pem").action(() =>
    withKernel(key, output, { engine: false }, async (kernel) => {
      const found = await kernel.receipts.key();
      output.result(found, () => output.line(found.publicKey.trim()));
    }),
  );

  const salt = group.command("salt <file>").description("print a receipt's salts, to publish with its targets");
  withExamples(salt, "receipts salt receipt.json").action((file: string) =>
    withKernel(salt, output, { engine: false }, async (kernel) => {
      const salts = Object.entries(await kernel.receipts.salts((await readReceipt(file)) as Receipt));
      const rows = salts.map(([evaluation, value]) => ({ evaluation, salt: value }));
      output.result(rows, () => output.table(["EVALUATION", "SALT"], salts));
    }),
  );

  const verify = group
    .command("verify <file>")
    .description("check a receipt's signature, and show what it says")
    .requiredOption("--key <pem>", "the file that holds the public key")
    .option("--submitted <file>", "check that this file is one that was scored", repeatable)
    .option("--target <file>", "check that this file is one of the hidden answers", repeatable)
    .option("--salt <hex>", "a published salt, which --target and a file with a perfect score need", repeatable);
  withExamples(verify, "receipts verify receipt.json --key key.pem --submitted predictions.csv");
  verify.action(async (file: string, flags: VerifyFlags) => {
    const pem = flags.key.includes("-----BEGIN") ? flags.key : await readText(flags.key, MiB);
    const statement = verifyReceipt(await readReceipt(file), pem);
    const checked = await checkFiles(statement, flags);
    if (output.isJson) return output.json({ ok: true, ...statement });
    for (const line of ["The signature holds.", ...checked]) output.line(mark(true), ` ${line}`);
    output.line(JSON.stringify({ subject: statement.subject, ...statement.predicate }, null, 2));
  });
}

/** Gives a sentence for each file, and throws at the first that the receipt does not name. */
async function checkFiles({ subject, predicate }: ReceiptStatement, flags: VerifyFlags): Promise<string[]> {
  const { submitted = [], target = [], salt = [] } = flags;
  if (salt.length > 0 ? submitted.length + target.length === 0 : target.length > 0) {
    const fix = salt.length > 0 ? "Give --target or --submitted with --salt." : "Give --salt with --target.";
    throw new GloveboxError("INVALID_INPUT", fix);
  }
  const commitmentsTo = (hash: string) => salt.map((each) => commitment(each.toLowerCase(), hash));
  for (const file of submitted) {
    const { sha256: hash } = await hashStream(readUserFile(file));
    const forms = [hash, ...commitmentsTo(hash)];
    if (subject.some(({ digest }) => forms.includes(digest.sha256))) continue;
    const unless = salt.length > 0 ? "or the salt is another's" : "or it has a perfect score, and so needs --salt";
    throw new GloveboxError("ARTIFACT_CORRUPT", `${file} is not one of the files that were scored, ${unless}.`);
  }
  const committed = predicate.evaluations.flatMap(({ targets }) => Object.values(targets));
  for (const file of target) {
    const { sha256: hash } = await hashStream(readUserFile(file));
    if (commitmentsTo(hash).some((each) => committed.includes(each))) continue;
    throw new GloveboxError("ARTIFACT_CORRUPT", `${file} is not one of the targets, or the salt is another's.`);
  }
  return [...submitted.map((file) => `${file} was scored.`), ...target.map((file) => `${file} is a target.`)];
}

function readText(file: string, documentBytes: number): Promise<string> {
  return readDocument(file, "INVALID_INPUT", { ...DEFAULT_LIMITS, documentBytes });
}

async function readReceipt(file: string): Promise<unknown> {
  const text = await readText(file, RECEIPT_BYTES);
  if (text.length <= RECEIPT_BYTES) return parseJson(text, file);
  throw new GloveboxError("INVALID_INPUT", `${file} is too large to be a receipt.`);
}
