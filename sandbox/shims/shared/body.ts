import type { FormData } from "../web/form-data.ts";
import { Headers } from "../web/headers.ts";
import { TextDecoder, TextEncoder } from "../web/text.ts";
import { type Bytes, concat, isBinary, streamOf, viewOf } from "./bytes.ts";

/** Bytes stay bytes until someone asks for a stream, so most bodies never load the streams. */
type Content = Bytes | ReadableStream<Bytes> | null;

/** Where the guest's `fetch` finds the bytes of a body that was given whole, so that it can send their length. */
const WHOLE_BYTES = Symbol.for("glovebox.wholeBytes");

const blobs = () => require<typeof import("../web/blob.ts")>("../web/blob.ts");
const multipart = () => require<typeof import("./multipart.ts")>("./multipart.ts");

function extract(body: unknown): { content: Content; type?: string } {
  if (body === undefined || body === null) return { content: null };
  if (isBinary(body)) return { content: viewOf(body).slice() };
  // By tag, since `instanceof` would load every one of these classes.
  const kind = (body as { [Symbol.toStringTag]?: string })[Symbol.toStringTag];
  if (kind === "FormData") return extract(multipart().encodeForm(body as FormData));
  if (kind === "Blob" || kind === "File") {
    const { Blob, contentOf } = blobs();
    return {
      content: body instanceof Blob ? contentOf(body) : (body as globalThis.Blob).stream(),
      type: (body as globalThis.Blob).type,
    };
  }
  if (kind === "ReadableStream") {
    if (isSpent(body as ReadableStream))
      throw new TypeError("A body cannot be a stream that is locked or already read.");
    return { content: body as ReadableStream<Bytes> };
  }
  if (typeof body === "object" && Symbol.asyncIterator in body) {
    const { ReadableStream } = require<typeof import("../web/streams.ts")>("../web/streams.ts");
    return { content: ReadableStream.from(asBytes(body as AsyncIterable<unknown>)) as unknown as Content };
  }
  const type = kind === "URLSearchParams" ? "application/x-www-form-urlencoded" : "text/plain";
  return { content: new TextEncoder().encode(`${body}`), type: `${type};charset=UTF-8` };
}

async function* asBytes(chunks: AsyncIterable<unknown>): AsyncIterable<Bytes> {
  for await (const chunk of chunks) yield typeof chunk === "string" ? new TextEncoder().encode(chunk) : viewOf(chunk);
}

// The standard gives no way to ask this, so it is read from the streams' package.
const isDisturbed = (stream: ReadableStream) => (stream as { _disturbed?: boolean })._disturbed === true;
const isSpent = (stream: ReadableStream) => stream.locked || isDisturbed(stream);

/** Gives `to` the content of `from`, which keeps a copy or is used up. */
export let passContent: (from: Body, to: Body, how: "copy" | "move") => void;
export let hasContent: (body: Body) => boolean;

/** What `Request` and `Response` have in common. */
export class Body {
  readonly #headers: Headers;
  #content: Content;
  #used = false;

  static {
    hasContent = (body) => body.#content !== null;
    passContent = (from, to, how) => {
      const content = how === "move" ? from.#take() : from.#unread();
      const whole = (content as { [WHOLE_BYTES]?: Bytes } | null)?.[WHOLE_BYTES];
      if (how === "move" || !content || content instanceof Uint8Array) to.#content = content;
      else if (whole) to.#content = whole;
      else [from.#content, to.#content] = content.tee();
    };
  }

  constructor(body: unknown, headers: unknown) {
    const { content, type } = extract(body);
    this.#content = content;
    this.#headers = new Headers(headers);
    if (type && !this.#headers.has("content-type")) this.#headers.set("content-type", type);
  }

  get headers(): Headers {
    return this.#headers;
  }

  get body(): ReadableStream<Bytes> | null {
    if (this.#content instanceof Uint8Array) {
      this.#content = Object.defineProperty(streamOf(this.#content), WHOLE_BYTES, { value: this.#content });
      if (this.#used) this.#content.getReader();
    }
    return this.#content;
  }

  get bodyUsed(): boolean {
    const content = this.#content;
    return this.#used || (content !== null && !(content instanceof Uint8Array) && isDisturbed(content));
  }

  async bytes(): Promise<Bytes> {
    const content = this.#take() ?? new Uint8Array(0);
    if (content instanceof Uint8Array) return content.slice();
    const chunks: Bytes[] = [];
    const reader = content.getReader();
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      if (!(next.value instanceof Uint8Array)) throw new TypeError("A body's stream must give Uint8Array chunks.");
      chunks.push(next.value);
    }
    return concat(chunks);
  }

  async arrayBuffer(): Promise<ArrayBuffer> {
    return (await this.bytes()).buffer;
  }

  async text(): Promise<string> {
    return new TextDecoder().decode(await this.bytes());
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }

  async blob(): Promise<unknown> {
    return new (blobs().Blob)([await this.bytes()], { type: this.#headers.get("content-type")?.replace(/;\s+/g, ";") });
  }

  async formData(): Promise<FormData> {
    return multipart().decodeForm(await this.bytes(), this.#headers.get("content-type") ?? "");
  }

  #unread(): Content {
    const content = this.#content;
    if (this.#used || (content && !(content instanceof Uint8Array) && isSpent(content))) {
      throw new TypeError("Body is unusable: Body has already been read");
    }
    return content;
  }

  #take(): Content {
    const content = this.#unread();
    this.#used = content !== null;
    return content;
  }
}
