import { CHUNK_BYTES, READ_AHEAD } from "../../src/protocol/payloads.ts";
import type { Answer, GuestCall } from "./call.ts";

/** Bytes that the kernel holds ready for this call. */
export interface Download {
  stream: number;
  /** Where it is known ahead. */
  size?: number;
}

/** Gives the next chunk each time, and then null. It asks ahead only for chunks that are sure to exist. */
export function readerOf(call: GuestCall, { stream, size = 0 }: Download): () => Promise<Uint8Array | null> {
  const asked: Promise<Answer<unknown>>[] = [];
  let sure = Math.ceil(size / CHUNK_BYTES);
  const ask = () => {
    const answer = call.request("stream.read", { stream });
    // It fails unread if the reader stops early.
    answer.catch(() => {});
    asked.push(answer);
    sure--;
  };
  const askAhead = () => {
    while (asked.length < READ_AHEAD && sure > 0) ask();
  };
  return async () => {
    if (asked.length === 0) ask();
    askAhead();
    const { bytes } = await (asked.shift() as Promise<Answer<unknown>>);
    // Before the reader works on this chunk, so that the kernel reads and hashes another meanwhile.
    askAhead();
    return bytes;
  };
}

/** `first` is a chunk that came with the offer. */
export async function readAll(call: GuestCall, download: Download, first?: Uint8Array | null): Promise<Uint8Array> {
  let whole = new Uint8Array(download.size ?? 0);
  let filled = 0;
  const next = readerOf(call, download);
  for (let chunk = first ?? (await next()); chunk; chunk = await next()) {
    if (filled + chunk.length > whole.length) {
      const larger = new Uint8Array(Math.max(filled + chunk.length, whole.length * 2));
      larger.set(whole);
      whole = larger;
    }
    whole.set(chunk, filled);
    filled += chunk.length;
    // Freed now, its memory takes the next chunk. Left to the collector, every chunk would fault in pages of its own.
    (chunk.buffer as ArrayBuffer & { transfer(length: number): unknown }).transfer(0);
  }
  return filled === whole.length ? whole : whole.slice(0, filled);
}

/** Asks for nothing until it is read. */
export function readStream(call: GuestCall, open: () => Promise<Download>): ReadableStream<Uint8Array> {
  let opened: Promise<Download> | undefined;
  let next: ReturnType<typeof readerOf> | undefined;
  return new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        opened ??= open();
        next ??= readerOf(call, await opened);
        const chunk = await next();
        if (chunk) controller.enqueue(chunk);
        else controller.close();
      },
      async cancel() {
        if (opened) await call.ask("stream.close", { stream: (await opened).stream });
      },
    },
    { highWaterMark: 0 },
  );
}

export type Content = string | Uint8Array | AsyncIterable<unknown>;

export function isContent(value: unknown): value is Content {
  return typeof value === "string" || value instanceof Uint8Array || Symbol.asyncIterator in Object(value);
}

/**
 * Content as pieces of at most `CHUNK_BYTES`, small ones joined. Each owns its whole buffer, since a view would
 * carry the rest of its buffer across with it.
 */
export async function* chunksOf(content: Content | Uint8Array[]): AsyncGenerator<Uint8Array> {
  let joined = new Uint8Array(0);
  let filled = 0;
  for await (const part of typeof content === "string" || content instanceof Uint8Array ? [content] : content) {
    const bytes = typeof part === "string" ? new TextEncoder().encode(part) : part;
    if (!(bytes instanceof Uint8Array)) throw new TypeError("A stream of content must give Uint8Array chunks.");
    for (let at = 0; at < bytes.length; ) {
      const piece = bytes.subarray(at, at + CHUNK_BYTES - filled);
      if (filled + piece.length > joined.length) {
        const larger = new Uint8Array(filled === 0 ? piece.length : CHUNK_BYTES);
        larger.set(joined);
        joined = larger;
      }
      joined.set(piece, filled);
      filled += piece.length;
      at += piece.length;
      if (filled < CHUNK_BYTES) continue;
      yield joined;
      joined = new Uint8Array(0);
      filled = 0;
    }
  }
  if (filled > 0) yield joined.slice(0, filled);
}
