import { createReadStream } from "node:fs";
import { open } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { type ErrorCode, GloveboxError, messageOf } from "../../src/errors.ts";
import { type Limits, MiB } from "../../src/limits.ts";

/** The text of a contract or of `config.yaml`. Only so much is read as its parser needs to refuse a huge one. */
export async function readDocument(file: string, code: ErrorCode, { documentBytes }: Limits): Promise<string> {
  let bytes: Buffer;
  try {
    bytes = await buffer(createReadStream(file, { end: documentBytes + 8 }));
  } catch (cause) {
    throw new GloveboxError(code, `${file} cannot be read: ${messageOf(cause)}`, { cause });
  }
  try {
    return new TextDecoder("utf-8", { fatal: bytes.length <= documentBytes }).decode(bytes);
  } catch (cause) {
    throw new GloveboxError(code, `${file} is not UTF-8 text. Save it as UTF-8.`, { cause });
  }
}

/** A file that the user named, as a stream. */
export async function* readUserFile(path: string): AsyncGenerator<Uint8Array> {
  try {
    yield* (await open(path)).createReadStream({ highWaterMark: MiB });
  } catch (cause) {
    throw new GloveboxError("INVALID_INPUT", `${path} cannot be read: ${messageOf(cause)}`, { cause });
  }
}
