export type Bytes = Uint8Array<ArrayBuffer>;

export function isBinary(value: unknown): value is ArrayBuffer | ArrayBufferView {
  return ArrayBuffer.isView(value) || value instanceof ArrayBuffer || value instanceof SharedArrayBuffer;
}

/** The same memory, seen as plain bytes. */
export function viewOf(source: unknown): Bytes {
  if (ArrayBuffer.isView(source))
    return new Uint8Array(source.buffer as ArrayBuffer, source.byteOffset, source.byteLength);
  if (isBinary(source)) return new Uint8Array(source as ArrayBuffer);
  throw Object.assign(
    new TypeError(`Expected an ArrayBuffer, a typed array or a DataView, but got ${typeof source}.`),
    {
      code: "ERR_INVALID_ARG_TYPE",
    },
  );
}

/** Bytes for a native. A view crosses with all of the memory behind it, so a partial one is cut out first. */
export function tight(source: unknown): Bytes {
  const view = viewOf(source);
  return view.byteLength === view.buffer.byteLength && view.buffer instanceof ArrayBuffer ? view : view.slice();
}

export function concat(parts: readonly Uint8Array[]): Bytes {
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}

const STREAM_CHUNK = 64 * 1024;

/** A byte stream of copies, so that a reader cannot change the source. */
export function streamOf(bytes: Bytes): ReadableStream<Bytes> {
  let offset = 0;
  return new ReadableStream({
    type: "bytes",
    pull(controller) {
      const chunk = bytes.slice(offset, offset + STREAM_CHUNK);
      offset += chunk.length;
      if (chunk.length > 0) return controller.enqueue(chunk);
      controller.close();
      controller.byobRequest?.respond(0);
    },
  });
}
