// One request and its response: bodies in both directions, bounded in size and in how slowly they may move.
import { once } from "node:events";
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { GloveboxError } from "../../src/errors.ts";
import { parseJson } from "../../src/formats/json.ts";
import { formatBytes, KiB, type Limits, limitExceeded } from "../../src/limits.ts";
import { countParts } from "../../src/values/parts.ts";

/** A sender may be silent for this long, and earns each second back with so many bytes. */
const SENDER_SECONDS = 10;
const BYTES_A_SECOND = KiB;
/** Longer, since the system's buffers hide a reader's progress. */
const READER_SECONDS = 60;
const PIECE_BYTES = 64 * KiB;
/** Many clients read no answer until they have sent all. So a refused body is thrown away for this long. */
const LINGER_MS = 5_000;

const utf8 = new TextDecoder("utf-8", { fatal: true });

let turn: Promise<void> | undefined;

/** Requests that arrive together go on together, so that their calls share one write to the plugin's process. */
function endOfTurn(): Promise<void> {
  turn ??= new Promise((resolve) => {
    setImmediate(() => {
      turn = undefined;
      resolve();
    });
  });
  return turn;
}

/** Told of each piece of a body that is kept in memory. It throws if there is no room. */
export type Reserve = (bytes: number) => void;

export class Exchange {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  /** Aborts when the connection closes. */
  readonly signal: AbortSignal;
  reserve: Reserve = () => {};
  reserveReply: Reserve = () => {};
  /** Set by a response that would never end by itself. */
  stop: (() => void) | undefined;
  readonly #limits: Limits;
  #isWaiting = false;
  #secondsLeft = SENDER_SECONDS;

  constructor(request: IncomingMessage, response: ServerResponse, signal: AbortSignal, limits: Limits) {
    this.request = request;
    this.response = response;
    this.signal = signal;
    this.#limits = limits;
  }

  /** What the connection and the headers add to a call. */
  get callOptions(): { signal: AbortSignal; traceparent: string | undefined } {
    return { signal: this.signal, traceparent: this.request.headers.traceparent as string | undefined };
  }

  /** Call it each second. Only time spent waiting for the client counts. */
  tick(): void {
    const { socket } = this.response;
    // A response that has no socket yet waits behind an earlier one on its connection.
    if (!socket) return;
    if (!this.#isWaiting && socket.writableLength === 0) return;
    if (--this.#secondsLeft < 0) socket.destroy();
  }

  /** The body as it comes. Whoever stores it sets the limit. */
  async *chunks(): AsyncGenerator<Uint8Array> {
    this.#refuseForm();
    if (this.#declaredBytes() > this.#limits.artifactBytes) {
      throw limitExceeded("The body is too large", this.#limits, "artifactBytes");
    }
    try {
      this.#isWaiting = true;
      // Destroying it would cut the connection before a refusal could be sent.
      for await (const chunk of this.request.iterator({ destroyOnReturn: false })) {
        this.#received(chunk);
        this.#isWaiting = false;
        yield chunk;
        this.#isWaiting = true;
      }
    } catch {
      throw cutOff();
    } finally {
      this.#doneReading();
    }
  }

  /** The whole body. JSON may take twice its limit, so that escapes leave room for inputs of the largest size. */
  bytes(limit: "valueBytes" | "zipBytes"): Promise<Buffer> {
    const { request } = this;
    const most = limit === "valueBytes" ? 2 * this.#limits.valueBytes : this.#limits.zipBytes;
    const tooLarge = () => limitExceeded(`The body has more than ${formatBytes(most)}`, this.#limits, limit);
    // Events, since iterating costs a small request more than all the rest.
    return new Promise((resolve, reject) => {
      this.#refuseForm();
      if (this.#declaredBytes() > most) throw tooLarge();
      if (request.destroyed) throw cutOff();
      const chunks: Buffer[] = [];
      let size = 0;
      const onData = (chunk: Buffer) => {
        try {
          size += chunk.length;
          if (size > most) throw tooLarge();
          this.reserve(chunk.length);
          this.#received(chunk);
          chunks.push(chunk);
        } catch (error) {
          request.off("data", onData);
          chunks.length = 0;
          reject(error);
        }
      };
      this.#isWaiting = true;
      request.on("data", onData);
      request.on("error", () => reject(cutOff()));
      request.on("end", () => {
        this.#doneReading();
        resolve(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks));
      });
    });
  }

  /** An empty body is `{}`. */
  async json(): Promise<unknown> {
    const text = await this.jsonText();
    return text === "" ? {} : parseJson(text, "The body");
  }

  /** JSON or JSON Lines, which is known not to cost too much to parse. */
  async jsonText(): Promise<string> {
    const bytes = await this.bytes("valueBytes");
    // Large ones are parsed each in its own turn, so that others get theirs.
    if (bytes.length < PIECE_BYTES) await endOfTurn();
    const { valueParts } = this.#limits;
    const text = decode(bytes);
    if (text.length > valueParts && countParts(text, valueParts) > valueParts) {
      throw limitExceeded("The body has too many parts", this.#limits, "valueParts");
    }
    return text;
  }

  async send(status: number, value: unknown, more?: OutgoingHttpHeaders): Promise<void> {
    const text = `${JSON.stringify(value)}\n`;
    const length = Buffer.byteLength(text);
    this.keepReply(length);
    this.#begin(status, { "content-type": "application/json", "content-length": length, ...more });
    if (length <= PIECE_BYTES) this.response.end(text);
    else await this.#write([Buffer.from(text)]);
  }

  /** Call it for what stays in memory until the client reads it. `requestsPerToken` bounds the small ones. */
  keepReply(bytes: number): void {
    if (bytes > PIECE_BYTES) this.reserveReply(bytes);
  }

  async stream(chunks: AsyncGenerator<Uint8Array, void>, headers: OutgoingHttpHeaders): Promise<void> {
    try {
      // Before the headers, so that a small damaged file gets an error. A large one falls short of its length.
      const first = await chunks.next();
      this.#begin(200, headers);
      await this.#write(first.done ? [] : [first.value], chunks);
    } finally {
      await chunks.return();
    }
  }

  /** Call it once the response is on its way. */
  dropUnread(): void {
    const { request } = this;
    if (request.complete || request.destroyed) return;
    const timer = setTimeout(() => request.complete || request.destroy(), LINGER_MS).unref();
    request.once("close", () => clearTimeout(timer)).resume();
  }

  #begin(status: number, headers: OutgoingHttpHeaders): void {
    this.#doneReading();
    headers["cache-control"] = "no-store";
    headers["x-content-type-options"] = "nosniff";
    this.response.writeHead(status, headers);
  }

  /** In pieces, since one long write would show no progress until its end. */
  async #write(...sources: (Iterable<Uint8Array> | AsyncIterable<Uint8Array>)[]): Promise<void> {
    const { response, signal } = this;
    for (const source of sources) {
      for await (const chunk of source) {
        for (let at = 0; at < chunk.length; at += PIECE_BYTES) {
          if (!response.write(chunk.subarray(at, at + PIECE_BYTES))) await once(response, "drain", { signal });
          this.#secondsLeft = READER_SECONDS;
        }
      }
    }
    response.end();
  }

  #received({ length }: Uint8Array): void {
    this.#secondsLeft = Math.min(SENDER_SECONDS, this.#secondsLeft + length / BYTES_A_SECOND);
  }

  #doneReading(): void {
    this.#isWaiting = false;
    this.#secondsLeft = READER_SECONDS;
  }

  #declaredBytes(): number {
    return Number(this.request.headers["content-length"] ?? 0);
  }

  /** A form's or an encoding's wrapping would otherwise be stored, or scored, as the file. */
  #refuseForm(): void {
    const { "content-type": type, "content-encoding": encoding = "identity" } = this.request.headers;
    if (encoding === "identity" && !type?.toLowerCase().startsWith("multipart/form-data")) return;
    const fix = "Send the bytes themselves, as curl's --data-binary @FILE does";
    throw new GloveboxError("INVALID_INPUT", `The body cannot be a form, or have a Content-Encoding. ${fix}.`);
  }
}

function cutOff(): GloveboxError {
  return new GloveboxError("CANCELLED", "The connection closed before the body ended.");
}

function decode(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new GloveboxError("INVALID_INPUT", "The body is not JSON in UTF-8.");
  }
}
