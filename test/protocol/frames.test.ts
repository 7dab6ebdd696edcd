import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { unpack } from "msgpackr";
import { expect, test } from "vitest";
import { encodeFrame, encodeHead, FrameReader, ProtocolError } from "../../src/protocol/frames.ts";
import { FRAMES_AT, LENGTH_AT, OFFSET_AT, PAGE_BYTES, parseJournal } from "../../src/protocol/journal.ts";
import * as Message from "../../src/protocol/messages.ts";
import { ROOT } from "../support/files.ts";
import { frame, framed } from "./peer.ts";
import { propertyTest } from "./property.ts";

const { TO_KERNEL, TO_PROCESS } = Message;
const FIELDS = {
  count: fc.integer({ min: 0, max: 2 ** 32 - 1 }),
  text: fc.oneof(
    fc.string({ unit: "binary" }),
    fc.nat(70_000).map((length) => "é".repeat(length)),
  ),
  bytes: fc.option(fc.uint8Array({ maxLength: 300, size: "max" })),
};
const FITS = {
  count: (value) => Number.isInteger(value) && value >= 0 && value < 2 ** 32,
  text: (value) => typeof value === "string",
  bytes: (value) => value === null || value instanceof Uint8Array,
};
const message = fc.oneof(
  ...Object.entries(TO_KERNEL).map(([kind, shape]) =>
    fc.tuple(fc.constant(+kind), ...shape.map((field) => FIELDS[field])),
  ),
);
const cuts = fc.array(fc.nat(40), { maxLength: 30 });

/** Feeds the bytes in pieces of those sizes, and then the rest. */
function read(bytes: Buffer, sizes: number[] = []) {
  const messages = [];
  const reader = new FrameReader(TO_KERNEL, 300_000, (each) =>
    messages.push(each.map((field) => (field instanceof Uint8Array ? Uint8Array.from(field) : field))),
  );
  let at = 0;
  try {
    for (const size of [...sizes, bytes.length]) {
      reader.push(bytes.subarray(at, at + size));
      at += size;
    }
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
    return { messages, refused: true };
  }
  return { messages, refused: false };
}

propertyTest(
  "messages arrive unchanged, however the stream is cut",
  300,
  fc.asyncProperty(fc.array(message), cuts, async (messages, sizes) => {
    const bytes = Buffer.concat(messages.map((each) => Buffer.from(encodeFrame(each))));
    expect(read(bytes, sizes)).toEqual({ messages, refused: false });
    // A MessagePack library writes the shortest form of each field, and reads the widest.
    expect(read(Buffer.concat(messages.map(frame)), sizes)).toEqual({ messages, refused: false });
    for (const each of messages) expect(frame(unpack(encodeFrame(each).subarray(4))).equals(frame(each))).toBe(true);
  }),
);

const anything = fc.anything({ withMap: true, withSet: true, withDate: true, withTypedArray: true });
const damaged = fc.tuple(message, fc.nat(24), fc.nat(255)).map(([each, at, byte]) => {
  const bytes = frame(each);
  bytes[at % bytes.length] = byte;
  return bytes;
});
const piece = fc.oneof(
  { arbitrary: message.map(frame), weight: 3 },
  { arbitrary: damaged, weight: 3 },
  fc.tuple(message, fc.nat(5), anything).map(([each, at, value]) => frame(each.with(at % each.length, value))),
  fc.uint8Array().map((bytes) => framed(bytes)),
  fc.uint8Array(),
);

propertyTest(
  "any bytes give well-shaped messages or a ProtocolError, the same however they are cut",
  1_500,
  fc.asyncProperty(fc.array(piece, { maxLength: 4 }), cuts, async (pieces, sizes) => {
    const whole = read(Buffer.concat(pieces));
    expect(read(Buffer.concat(pieces), sizes)).toEqual(whole);
    for (const [kind, ...fields] of whole.messages) {
      expect(fields.map((value, index) => FITS[TO_KERNEL[kind][index]](value))).toEqual(
        TO_KERNEL[kind].map(() => true),
      );
    }
  }),
);

propertyTest(
  "a journal page of any bytes is refused, or lies within the page",
  500,
  fc.asyncProperty(
    fc.oneof(fc.double(), fc.nat()),
    fc.oneof(fc.constant(0), FIELDS.count),
    fc.boolean(),
    async (offset, length, sealed) => {
      const page = Buffer.alloc(PAGE_BYTES);
      page.writeDoubleBE(offset, OFFSET_AT);
      page.writeUInt32BE(length, LENGTH_AT);
      if (sealed) page.writeUInt32BE(offset >>> 0, LENGTH_AT + 4);
      const unsent = parseJournal(page);
      if (sealed && length === 0 && Number.isSafeInteger(offset) && offset >= 0) expect(unsent).toBeDefined();
      if (!unsent) return;
      expect(Number.isSafeInteger(unsent.offset) && unsent.offset >= 0).toBe(true);
      expect(unsent.bytes).toHaveLength(length);
      expect(length).toBeLessThanOrEqual(PAGE_BYTES - FRAMES_AT);
    },
  ),
);

test("docs/protocol.md gives every message with its number and as many fields as it has", () => {
  const page = readFileSync(join(ROOT, "docs/protocol.md"), "utf8");
  const rows = [...page.matchAll(/^\| (\d+) \| `([A-Z]+)` \|(.*?)\|/gm)];
  const shapes = { ...TO_PROCESS, ...TO_KERNEL };
  expect(rows.map(([, number]) => number)).toEqual(Object.keys(shapes));
  for (const [, number, name, fields] of rows) {
    expect(Message).toHaveProperty(name, Number(number));
    expect(fields.match(/(?<=: )\w+/g) ?? []).toEqual(shapes[number]);
  }
});

test("a head and its bytes are the same frame as the whole message", () => {
  const bytes = new Uint8Array(70_000).map((_, at) => at);
  const fields = [2, 300, 1, '{"é":1}'];
  const joined = Buffer.concat([encodeHead(fields, bytes.length), bytes]);
  expect(joined.equals(encodeFrame([...fields, bytes]))).toBe(true);
});
