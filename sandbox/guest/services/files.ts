import { GloveboxError } from "../../../src/errors.ts";
import { CHUNK_BYTES } from "../../../src/protocol/payloads.ts";
import type { Files } from "../../../src/sdk/storage.ts";
import type { GuestCall } from "../call.ts";
import { chunksOf, type Download, isContent, readAll, readStream } from "../streams.ts";

export function filesFor(call: GuestCall): Files {
  async function read(path: string): Promise<Uint8Array> {
    const { value: rest, bytes } = await call.request<Download | null>("files.open", { path, whole: true });
    return rest ? readAll(call, rest, bytes) : new Uint8Array(bytes ?? []);
  }
  return {
    read,
    readText: async (path) => new TextDecoder().decode(await read(path)),
    stream: (path) => readStream(call, () => call.ask("files.open", { path, whole: false })),
    list: (path = ".") => call.ask("files.list", { path }),
    write: (path, content, options) => write(call, { ...options, path }, content),
    remove: (path, options) => call.ask("files.remove", { ...options, path }),
    workspacePath: () => call.ask("exec.workspace", {}),
  };
}

async function write(call: GuestCall, opening: object, content: unknown): Promise<void> {
  if (!isContent(content)) {
    throw new GloveboxError("INVALID_INPUT", "A file's content is a string, a Uint8Array or a stream of bytes.");
  }
  let draft: number | undefined;
  const send = (last: boolean, bytes?: Uint8Array) =>
    draft === undefined
      ? call.ask<number>("files.write", { ...opening, last }, bytes)
      : call.ask<number>("files.append", { draft, last }, bytes);
  try {
    // Only the last chunk is short, so a small file takes one request.
    let rest: Uint8Array | undefined;
    for await (const chunk of chunksOf(content)) {
      if (chunk.length < CHUNK_BYTES) rest = chunk;
      else draft = await send(false, chunk);
    }
    await send(true, rest);
  } catch (error) {
    if (draft !== undefined) await call.ask("files.abandon", { draft }).catch(() => {});
    throw error;
  }
}
