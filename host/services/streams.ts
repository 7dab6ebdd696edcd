import * as z from "zod";
import { GloveboxError } from "../../src/errors.ts";
import { formatBytes, KiB, MiB } from "../../src/limits.ts";
import { CHUNK_BYTES, READ_AHEAD } from "../../src/protocol/payloads.ts";
import { HeldMemory } from "../budget/held.ts";
import type { CallContext } from "./context.ts";
import { type ServiceGroup, service } from "./service.ts";

const MAX_OPEN = 128;
/** An open file counts as this much memory, so that one user cannot take all the application's descriptors. */
const OPEN_FILE_BYTES = 256 * KiB;

/** Those that a plugin has asked for, and the one that the store reads ahead. */
const HELD_CHUNKS = READ_AHEAD + 1;

export type ByteSource = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** What a plugin needs to read bytes that the kernel holds ready. */
export interface Download {
  stream: number;
  size?: number;
}

async function* inChunks(source: ByteSource): AsyncGenerator<Uint8Array, void> {
  for await (const bytes of source) {
    for (let at = 0; at < bytes.length; at += CHUNK_BYTES) yield bytes.subarray(at, at + CHUNK_BYTES);
  }
}

/** Bytes on their way to one call. The plugin pulls them a chunk at a time, so a slow reader costs no memory. */
export class Streams {
  readonly #call: CallContext;
  readonly #open = new Map<number, { chunks: AsyncGenerator<Uint8Array, void>; free(): void }>();
  #last = 0;

  constructor(call: CallContext) {
    this.#call = call;
  }

  /** `source` is not touched before the first read. One that can wait for ever must end on `call.signal`. */
  offer(source: ByteSource, size?: number): Download {
    return this.#add(source, size, OPEN_FILE_BYTES + Math.min(size ?? CHUNK_BYTES, HELD_CHUNKS * CHUNK_BYTES));
  }

  /** For bytes that lie in memory until they have been read. */
  offerBytes(bytes: Uint8Array): Download {
    return this.#add([bytes], bytes.length, bytes.length);
  }

  #add(source: ByteSource, size: number | undefined, heldBytes: number): Download {
    if (this.#open.size >= MAX_OPEN) {
      throw new GloveboxError(
        "LIMIT_EXCEEDED",
        `A call can have ${MAX_OPEN} streams open. Finish or cancel some first.`,
      );
    }
    this.#open.set(++this.#last, { chunks: inChunks(source), free: this.#call.state(HeldMemory).take(heldBytes) });
    return { stream: this.#last, size };
  }

  async read(id: number): Promise<Uint8Array | undefined> {
    const stream = this.#open.get(id);
    if (!stream) throw new GloveboxError("NOT_FOUND", "That stream is closed.");
    let chunk: Uint8Array | undefined;
    try {
      chunk = (await stream.chunks.next()).value ?? undefined;
      return chunk;
    } finally {
      if (!chunk) this.close(id);
    }
  }

  close(id: number): void {
    const stream = this.#open.get(id);
    stream?.chunks.return().catch(() => {});
    stream?.free();
    this.#open.delete(id);
  }

  end(): void {
    for (const id of this.#open.keys()) this.close(id);
  }
}

/** Refuses to send, as one piece, what the plugin's process could not hold. */
export function requireRoomInMemory({ plugin }: CallContext, what: string, size: number, fix: string): void {
  const { memoryMb } = plugin.settings;
  if (size <= memoryMb * MiB) return;
  const problem = `${what} has ${formatBytes(size)}, more than the plugin's memory limit of ${memoryMb} MiB`;
  throw new GloveboxError("MEMORY_LIMIT", `${problem} (limits.memory_mb). ${fix}`);
}

export function create(): ServiceGroup {
  const one = z.object({ stream: z.int() });
  return {
    services: [
      service("stream.read", one, async ({ call, args }) => ({ bytes: await call.state(Streams).read(args.stream) })),
      service("stream.close", one, ({ call, args }) => ({ value: call.state(Streams).close(args.stream) })),
    ],
  };
}
