// Paths and files of the host, outside the store.
import { createHash } from "node:crypto";
import { createReadStream, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { sep } from "node:path";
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

export function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? "";
}

/** Undefined where nothing of that name exists. */
export function ifThere<T>(action: Promise<T>): Promise<T | undefined> {
  return action.catch((error) => {
    if (codeOf(error) !== "ENOENT") throw error;
    return undefined;
  });
}

/** Whether `path` is `folder` or lies beneath it. Both are absolute and normalised. */
export function holds(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** Undefined where it cannot be found. */
export function inodeOf(path: string): number | undefined {
  try {
    return statSync(path).ino;
  } catch {
    return undefined;
  }
}

export async function hashStream(chunks: AsyncIterable<Uint8Array>): Promise<{ sha256: string; size: number }> {
  const hash = createHash("sha256");
  let size = 0;
  for await (const chunk of chunks) {
    hash.update(chunk);
    size += chunk.length;
  }
  return { sha256: hash.digest("hex"), size };
}

export function cannotWrite(path: string, cause: unknown): GloveboxError {
  if (cause instanceof GloveboxError) return cause;
  return new GloveboxError("INVALID_INPUT", `${path} cannot be written: ${messageOf(cause)}`, { cause });
}
