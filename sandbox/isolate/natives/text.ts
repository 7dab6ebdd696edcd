import { isUtf8, type TranscodeEncoding, transcode } from "node:buffer";
import { TextDecoder } from "node:util";
import { bytes, count, Handles, type Natives, text, unpooled } from "./native.ts";

// Node itself refuses a name that it does not know.
const encodingOf = (name: unknown) => text(name) as BufferEncoding & TranscodeEncoding;

export function textNatives(): Natives {
  const decoders = new Handles<TextDecoder>();
  const decoder = (label: unknown, fatal?: unknown, ignoreBOM?: unknown) =>
    new TextDecoder(text(label), { fatal: fatal === true, ignoreBOM: ignoreBOM === true });

  return {
    "text.toBytes"(value, encoding, room) {
      const whole = Buffer.from(text(value), encodingOf(encoding));
      if (room === undefined || whole.length <= count(room)) return unpooled(whole);
      const part = Buffer.alloc(count(room));
      return unpooled(part.subarray(0, part.write(text(value), encodingOf(encoding))));
    },
    "text.fromBytes": (input, encoding) => bytes(input).toString(encodingOf(encoding)),
    "text.byteLength": (value, encoding) => Buffer.byteLength(text(value), encodingOf(encoding)),
    "text.isUtf8": (input) => isUtf8(bytes(input)),
    "text.transcode": (input, from, to) => unpooled(transcode(bytes(input), encodingOf(from), encodingOf(to))),
    "text.atob": (value) => atob(text(value)),
    "text.btoa": (value) => btoa(text(value)),

    async "form.parse"(input, type) {
      const form = await new Response(bytes(input), { headers: { "content-type": text(type) } }).formData();
      const copied = async (file: File) => ({
        bytes: new Uint8Array(await file.arrayBuffer()),
        name: file.name,
        type: file.type,
      });
      return Promise.all(
        [...form].map(async ([name, value]) => [name, typeof value === "string" ? value : await copied(value)]),
      );
    },

    "decoder.encoding": (label) => decoder(label).encoding,
    "decoder.utf8": (input, fatal, ignoreBOM) => decoder("utf-8", fatal, ignoreBOM).decode(bytes(input)),
    "decoder.open": (label, fatal, ignoreBOM) => decoders.add(decoder(label, fatal, ignoreBOM)),
    "decoder.decode": (handle, input, stream) =>
      (stream ? decoders.get(handle) : decoders.take(handle)).decode(bytes(input), { stream: stream === true }),
  };
}
