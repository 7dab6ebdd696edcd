import { PassThrough, type Writable } from "node:stream";
import type { ResponseHead } from "../../../src/protocol/network.ts";
import { type Route, secretsFor, secretValues } from "../../authority/network.ts";
import type { CallContext } from "../context.ts";
import { SecretRedactor } from "../redactor.ts";
import { free } from "./batches.ts";
import type { Connections, Reply } from "./connections.ts";
import { decode } from "./decode.ts";
import { redactFrames } from "./frames.ts";
import type { Redirects } from "./redirects.ts";
import type { Outgoing } from "./request.ts";

/** How soon another kernel's revocation closes a connection on which nothing moves. */
const REVIEW_EVERY_MS = 250;
const CLOSED = Object.assign(new Error("The request was closed."), { code: "ABORT_ERR" });

/** What opened a transfer, and pays for it: a call, or a jail's gateway. */
export interface Opener {
  readonly connections: Connections;
  readonly redirects: Redirects;
  spend(bytes: number): void;
  /** Counts memory as the kernel's `heldBytes`, until the function is called. */
  hold(bytes: number): () => void;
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

/**
 * One request and its response, whichever client made it. Both bodies move only as fast as their readers. After an
 * upgrade they are the two directions of the WebSocket.
 */
export class Transfer {
  /** Set once the request is sent. */
  head!: Promise<ResponseHead>;
  readonly #request: Outgoing;
  readonly #route: Route;
  readonly #opener: Opener;
  readonly #writes = new LastAnswer<boolean>();
  readonly #reads = new LastAnswer<Uint8Array[] | undefined>();
  readonly #controller = new AbortController();
  #upload: Writable | undefined;
  #chunks: AsyncGenerator<Uint8Array[], void> | undefined;
  #revoked: unknown;
  /** Called if the transfer is stopped between two steps, for want of a grant or a secret. */
  onRevoked: ((reason: unknown) => void) | undefined;
  /** For a piece that was read and is needed no more. Unset where a decoder or the redactor may still look at it. */
  discard: ((piece: Uint8Array) => void) | undefined;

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

    const { authority } = asker.plugin;
    const { url, hasBody, isVerbatim } = this.#request;
    const { connections, redirects } = this.#opener;
    const via = isVerbatim ? redirects.take(url) : this.#request.via;
    const secrets = () => secretsFor(authority, url, via, addresses, this.#request.headers);
    const { credentials, disguises, obstacle } = secrets();
    permit.use(obstacle);
    const headers = new Map([...this.#request.headers, ...credentials]);
    const redactor = new SecretRedactor([...secretValues(authority), ...disguises]);
    const decodes = !isVerbatim || !redactor.isIdle;
    if (decodes) {
      const isPlain = headers.has("range") || (headers.get("accept-encoding") ?? "identity") === "identity";
      headers.set("accept-encoding", isPlain ? "identity" : "gzip, br");
    }
    // A failure reaches the plugin through the response.
    const body = hasBody ? new PassThrough().on("error", () => {}).setMaxListeners(0) : undefined;
    this.#upload = body;
    this.head = connections
      .send({ ...this.#request, headers }, addresses, body, this.#controller.signal)
      .then((reply) => {
        const head = this.#receive(reply, redactor, decodes);
        if (isVerbatim) redirects.note(url, via, head);
        return head;
      });
    this.head.catch(() => this.#stop());
    const review = () => {
      try {
        const isSame = `${secrets().credentials}` === `${credentials}`;
        permit.review(isSame ? undefined : "a secret that this request carried has been revoked or replaced.");
      } catch (reason) {
        this.#stop(reason);
        this.onRevoked?.(reason);
      }
    };
    const { transfers } = asker.environment;
    const entry = { review };
    const timer = setInterval(review, REVIEW_EVERY_MS).unref();
    transfers.add(entry);
    this.#controller.signal.addEventListener("abort", () => {
      clearInterval(timer);
      transfers.delete(entry);
    });
  }

  /** `null` ends the body. Settles when there is room for more, with whether more is wanted. */
  write(turn: number, bytes: Uint8Array | null): Promise<boolean> {
    return this.#writes.take(turn, async () => {
      this.#opener.spend(bytes?.length ?? 0);
      const upload = this.#upload;
      if (!upload?.writable) return false;
      if (!bytes) upload.end();
      else await written(upload, [bytes]);
      return upload.writable;
    });
  }

  /** The pieces that have arrived, or nothing at the end. */
  read(turn: number): Promise<Uint8Array[] | undefined> {
    return this.#reads.take(turn, async () => {
      await this.head;
      const pieces = (await this.#chunks?.next())?.value ?? undefined;
      if (this.#revoked) throw this.#revoked;
      if (pieces) this.#opener.spend(pieces.reduce((sum, { length }) => sum + length, 0));
      // The server may have answered in full without waiting for the body.
      else this.#stop();
      return pieces;
    });
  }

  close(): void {
    this.#stop();
    this.#opener.release();
  }

  #stop(revoked?: unknown): void {
    this.#revoked ??= revoked;
    this.#controller.abort(revoked ?? CLOSED);
    this.#upload?.destroy();
    this.#chunks?.return().catch(() => {});
  }

  #receive({ status, statusText, headers, body, socket }: Reply, redactor: SecretRedactor, decodes: boolean) {
    const encoding = String(headers["content-encoding"] ?? "");
    const { signal } = this.#controller;
    const hold = (bytes: number) => {
      signal.throwIfAborted();
      signal.addEventListener("abort", this.#opener.hold(bytes));
    };
    async function* plain(): AsyncGenerator<Uint8Array, void> {
      const decoded = decode(body.joined(), encoding, hold);
      if (!decoded && !redactor.isIdle) throw Object.assign(new Error(), { code: "UNKNOWN_CONTENT_ENCODING" });
      yield* decoded ?? body.joined();
    }
    this.#upload = socket ?? this.#upload;
    if (socket) this.#chunks = singly(redactFrames(socket, redactor));
    else this.#chunks = decodes ? singly(redactor.stream(plain())) : body.lists();
    if (!socket && !decodes) this.discard = free;
    // `fetch` shows the headers as they came. Any other client would try to decode the body again.
    const isRecoded = this.#request.isVerbatim && decodes && encoding !== "";
    const kept = Object.entries(headers).filter(([name]) => !isRecoded || !/^content-(encoding|length)$/.test(name));
    return {
      status,
      statusText: redactor.text(statusText).replace(/[^\t -~]/g, ""),
      headers: kept.flatMap(([name, values = []]) =>
        [values].flat().map((value): [string, string] => [redactor.text(name), redactor.text(value)]),
      ),
    };
  }
}

async function* singly(pieces: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array[], void> {
  for await (const piece of pieces) yield [piece];
}

/** Settles when the stream has room for more, or `connection` has closed. */
export function written(
  stream: Writable,
  pieces: Uint8Array[],
  connection = stream,
  onSent?: (piece: Uint8Array) => void,
): Promise<void> | undefined {
  let hasRoom = true;
  for (const piece of pieces) hasRoom = stream.write(piece, onSent && ((error) => error || onSent(piece)));
  if (hasRoom || connection.destroyed) return undefined;
  return new Promise((resolve) => {
    const go = () => {
      stream.off("drain", go);
      connection.off("close", go);
      resolve();
    };
    stream.on("drain", go);
    connection.on("close", go);
  });
}

/** Only a network error's code is passed on: its text may hold an address, a header or what a server sent. */
export function codeOf(error: unknown): string {
  const { code } = Object(error);
  return typeof code === "string" && /^[A-Z_\d]{1,64}$/.test(code) ? code : "NETWORK_ERROR";
}
