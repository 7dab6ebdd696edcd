// Redacts what a WebSocket server sends (RFC 6455). A secret may span frames, and a message must not wait for the next.
import { KiB } from "../../../src/limits.ts";
import type { SecretRedactor } from "../redactor.ts";
import type { Bytes } from "./decode.ts";

/** A longer frame is passed on as fragments. */
const PIECE_BYTES = 256 * KiB;
const [FINAL, RESERVED, CONTROL, OPCODE, MASKED] = [0x80, 0x70, 0x08, 0x0f, 0x80];
/** These lengths say that the real one follows, in 2 or 8 bytes. */
const [SHORT, LONG] = [126, 127];

export async function* redactFrames(source: Bytes, redactor: SecretRedactor): AsyncGenerator<Uint8Array, void> {
  if (redactor.isIdle) return yield* source;
  const take = readerOf(source);
  const redact = redactor.piecewise();
  for (let head = await take(2); head; head = await take(2)) {
    const [first = 0, second = 0] = head;
    // Compressed or masked bytes could hold a secret that the redactor does not see.
    if (first & RESERVED || second & MASKED || (first & CONTROL && second >= SHORT)) {
      throw Object.assign(new Error(), { code: "BAD_WEBSOCKET_FRAME" });
    }
    const length = second < SHORT ? [second] : await take(second === SHORT ? 2 : 8);
    if (!length) return;
    let left = [...length].reduce((sum, byte) => sum * 256 + byte, 0);
    let opcode = first & OPCODE;
    do {
      const piece = await take(Math.min(left, PIECE_BYTES));
      if (!piece) return;
      left -= piece.length;
      const final = left === 0 ? first & FINAL : 0;
      // A control frame may come in the middle of a message.
      yield frame(final | opcode, first & CONTROL ? redactor.piecewise()(piece, true) : redact(piece, final !== 0));
      opcode = 0;
    } while (left > 0);
  }
}

function frame(first: number, payload: Uint8Array): Buffer {
  const { length } = payload;
  if (length < SHORT) return Buffer.concat([Buffer.of(first, length), payload]);
  const size = length < 2 ** 16 ? [SHORT] : [LONG, 0, 0, 0, 0, length >> 24, length >> 16];
  return Buffer.concat([Buffer.of(first, ...size, length >> 8, length), payload]);
}

/** Gives exactly that many bytes, or nothing if the source ends first. */
function readerOf(source: Bytes): (count: number) => Promise<Buffer | undefined> {
  const chunks = source[Symbol.asyncIterator]();
  let rest: Uint8Array = Buffer.alloc(0);
  return async (count) => {
    const taken = Buffer.alloc(count);
    for (let filled = 0; filled < count; ) {
      if (rest.length === 0) {
        const next = await chunks.next();
        if (next.done) return undefined;
        rest = next.value;
      }
      const part = rest.subarray(0, count - filled);
      taken.set(part, filled);
      filled += part.length;
      rest = rest.subarray(part.length);
    }
    return taken;
  };
}
