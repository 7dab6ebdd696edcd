import { PassThrough, pipeline, type Transform } from "node:stream";
import { constants, createBrotliDecompress, createInflateRaw, createUnzip } from "node:zlib";
import type { Dispatcher } from "undici";
import { KiB } from "../../../src/limits.ts";
import type { ResponseHead } from "../../../src/protocol/network.ts";
import { type Route, secretsFor, secretValues } from "../../authority/network.ts";
import type { CallContext } from "../context.ts";
import { SecretRedactor } from "../redactor.ts";
import type { Outgoing } from "./request.ts";

/** The call that opened a transfer, and pays for it. */
export interface Opener {
  pool(url: URL, addresses: string[]): Dispatcher;
  spend(bytes: number): void;
  release(): unknown;
}

/** A step that is asked for again gets its first answer, which the call that asked may not have lived to hear. */
class LastAnswer<Value> {
  #last: { turn: number; answer: Promise<Value> } | undefined;

  take(turn: number, act: () => Promise<Value>): Promise<Value> {
    if (this.#last?.turn !== turn) this.#last = { turn, answer: act() };
    return this.#last.answer;
  }
}

/** One request and its response. Both bodies move only as fast as their readers. */
export class Transfer {
  /** Set once the request is sent. */
  head!: Promise<ResponseHead>;
  readonly #request: Outgoing;
  readonly #route: Route;
  readonly #opener: Opener;
  readonly #writes = new LastAnswer<boolean>();
  readonly #reads = new LastAnswer<Uint8Array | undefined>();
  readonly #controller = new AbortController();
  #upload: PassThrough | undefined;
  #chunks: AsyncGenerator<Uint8Array, void> | undefined;

  constructor(request: Outgoing, route: Route, opener: Opener) {
    this.#request = request;
    this.#route = route;
    this.#opener = opener;
  }

  /** Call it before each step. The first time, it sends the request. */
  proceed(asker: CallContext): void {
    const { addresses } = this.#route;
    const permit = this.#route.permit.carriedBy(asker);
    if (this.head !== undefined) return void permit.check();

    const { url, via, method, hasBody } = this.#request;
    const { credentials, obstacle } = secretsFor(asker.plugin.authority, url, via, addresses);
    permit.use(obstacle);
    const headers = [...new Map([...this.#request.headers, ...credentials])].flat();
    const redactor = new SecretRedactor(secretValues(asker.plugin.authority));
    // A failure reaches the plugin through the response.
    this.#upload = hasBody ? new PassThrough().on("error", () => {}).setMaxListeners(0) : undefined;
    this.head = this.#opener
      .pool(url, addresses)
      .request({
        path: url.pathname + url.search,
        method,
        headers,
        body: this.#upload,
        signal: this.#controller.signal,
      })
      .then((response) => this.#receive(response, redactor));
    this.head.catch(() => this.#upload?.destroy());
  }

  /** `null` ends the body. Settles when there is room for more, with whether more is wanted. */
  write(turn: number, bytes: Uint8Array | null): Promise<boolean> {
    return this.#writes.take(turn, async () => {
      this.#opener.spend(bytes?.length ?? 0);
      const upload = this.#upload;
      if (!upload?.writable) return false;
      if (!bytes) upload.end();
      else if (!upload.write(bytes)) {
        await new Promise<void>((resolve) => {
          const go = () => {
            upload.off("drain", go).off("close", go);
            resolve();
          };
          upload.on("drain", go).on("close", go);
        });
      }
      return upload.writable;
    });
  }

  read(turn: number): Promise<Uint8Array | undefined> {
    return this.#reads.take(turn, async () => {
      await this.head;
      const bytes = (await this.#chunks?.next())?.value ?? undefined;
      if (bytes) this.#opener.spend(bytes.length);
      // The server may have answered in full without waiting for the body.
      else this.#stop();
      return bytes;
    });
  }

  close(): void {
    this.#stop();
    this.#opener.release();
  }

  #stop(): void {
    this.#controller.abort();
    this.#upload?.destroy();
    this.#chunks?.return().catch(() => {});
  }

  #receive({ statusCode, statusText, headers, body }: Dispatcher.ResponseData, redactor: SecretRedactor): ResponseHead {
    body.on("error", () => {});
    async function* plain(): AsyncGenerator<Uint8Array, void> {
      const decoded = decode(body, String(headers["content-encoding"] ?? ""));
      if (!decoded && !redactor.isIdle) throw Object.assign(new Error(), { code: "UNKNOWN_CONTENT_ENCODING" });
      yield* decoded ?? body;
    }
    this.#chunks = redactor.stream(plain());
    return {
      status: statusCode,
      statusText: redactor.text(statusText).replace(/[^\t -~]/g, ""),
      headers: Object.entries(headers).flatMap(([name, values = []]) =>
        [values].flat().map((value): [string, string] => [redactor.text(name), redactor.text(value)]),
      ),
    };
  }
}

const MAX_CODINGS = 3;
const chunkSize = 64 * KiB;

// As in browsers, a body may lack its format's last bytes. HTTP's own framing shows one that was cut off.
const ZLIB = { chunkSize, finishFlush: constants.Z_SYNC_FLUSH };
const BROTLI = { chunkSize, finishFlush: constants.BROTLI_OPERATION_FLUSH };

type Bytes = AsyncIterable<Uint8Array>;

// The reader of the last stream gets any error.
const through = (source: Bytes, decoder: Transform): Bytes => pipeline(source, decoder, () => {});
const unzip = (source: Bytes) => through(source, createUnzip(ZLIB));

/** Some servers leave out the zlib header. Its first byte ends in 8, and gzip's is 0x1f. */
async function* inflate(source: Bytes): Bytes {
  const chunks = (async function* () {
    yield* source;
  })();
  const { value: first } = await chunks.next();
  if (!first) return;
  const whole = (async function* () {
    yield first;
    yield* chunks;
  })();
  const [byte = 0] = first;
  yield* (byte & 0x0f) === 8 || byte === 0x1f ? unzip(whole) : through(whole, createInflateRaw(ZLIB));
}

const DECODERS = new Map<string, (source: Bytes) => Bytes>([
  ["gzip", unzip],
  ["x-gzip", unzip],
  ["deflate", inflate],
  ["br", (source) => through(source, createBrotliDecompress(BROTLI))],
]);

/** The body without its `Content-Encoding`, or `undefined` if that cannot be undone. */
function decode(body: Bytes, encoding: string): Bytes | undefined {
  const codings = (encoding.toLowerCase().match(/[^\s,]+/g) ?? []).filter((coding) => coding !== "identity");
  const decoders = codings.flatMap((coding) => DECODERS.get(coding) ?? []);
  if (decoders.length < codings.length || decoders.length > MAX_CODINGS) return undefined;
  return decoders.reduceRight((source, undo) => undo(source), body);
}
