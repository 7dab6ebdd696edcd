import type { NetworkFailure, RequestHead, ResponseHead } from "../../../src/protocol/network.ts";
import type { Answer } from "../call.ts";
import { chunksOf } from "../streams.ts";
import type { RequestBody } from "./fetch-body.ts";
import type { Carrier } from "./fetch-carrier.ts";

/** Libraries know a network error by exactly this class and message. */
export function fetchFailed({ code, message }: NetworkFailure["failure"]): TypeError {
  return Object.assign(new TypeError("fetch failed", { cause: Object.assign(new Error(message), { code }) }), { code });
}

/** The plugin's end of one request that the kernel makes. */
export class Transfer {
  readonly #carrier: Carrier;
  /** Held, and not just its signal: Node stops passing an abort on once a `Request` is collected. */
  readonly #request: Request | undefined;
  readonly #waiting = new Set<(reason: unknown) => void>();
  readonly #onAbort = () => this.abort(this.#request?.signal.reason);
  #id: number | undefined;
  #upload: RequestBody | undefined;
  #failure: { reason: unknown } | undefined;
  #closed = false;
  #turns = 0;

  constructor(carrier: Carrier, request?: Request) {
    this.#carrier = carrier;
    this.#request = request;
    request?.signal.throwIfAborted();
    request?.signal.addEventListener("abort", this.#onAbort);
  }

  /** Waits for something, but no longer than the transfer lasts. */
  during<Value>(promise: Promise<Value>): Promise<Value> {
    return new Promise((resolve, reject) => {
      this.#waiting.add(reject);
      if (this.#failure) reject(this.#failure.reason);
      promise.then(resolve, (reason) => this.abort(reason)).finally(() => this.#waiting.delete(reject));
    });
  }

  async send(head: RequestHead, body: RequestBody | undefined): Promise<ResponseHead> {
    await this.open(head);
    this.#upload = body;
    if (body) this.#pump(body).catch((reason) => this.abort(reason));
    return this.response();
  }

  async open(head: RequestHead): Promise<void> {
    if (this.#failure) throw this.#failure.reason;
    await this.during(this.#open(head));
  }

  async response(): Promise<ResponseHead> {
    return (await this.during(this.#ask<ResponseHead>("response"))).value;
  }

  /** `null` ends the request's body. Says whether more is wanted. */
  async write(parts: Uint8Array[] | null): Promise<boolean> {
    for await (const chunk of parts ? chunksOf(parts) : [undefined]) {
      if (this.#closed || !(await this.#ask<boolean>("write", undefined, chunk)).value) return false;
    }
    return true;
  }

  /** The next bytes of the response's body, or `null` at its end. */
  async read(): Promise<Uint8Array | null> {
    if (this.#failure) throw this.#failure.reason;
    const { bytes } = await this.during(this.#ask("read"));
    if (bytes) return bytes;
    // All that the kernel still holds of it goes with the call.
    this.#id = undefined;
    this.close();
    return null;
  }

  /** The response's body. It asks for nothing until it is read. */
  stream(): ReadableStream<Uint8Array> {
    let isCancelled = false;
    return new ReadableStream(
      {
        type: "bytes",
        pull: async (controller) => {
          const bytes = await this.read();
          if (isCancelled) return;
          // A byte stream takes over the whole buffer, which may hold more than this chunk.
          if (bytes) return controller.enqueue(new Uint8Array(bytes));
          controller.close();
          controller.byobRequest?.respond(0);
        },
        cancel: () => {
          isCancelled = true;
          this.close();
        },
      },
      { highWaterMark: 0 },
    );
  }

  close(): void {
    this.#closed = true;
    this.#request?.signal.removeEventListener("abort", this.#onAbort);
    this.#upload?.cancel();
    if (this.#id !== undefined) this.#ask("close").catch(() => {});
    this.#id = undefined;
  }

  async #open(head: RequestHead): Promise<void> {
    const { isShared } = this.#carrier;
    if (isShared) await this.#carrier.join();
    this.#id = (await this.#ask<number>("open", { ...head, isShared })).value;
    if (this.#closed) this.close();
  }

  async #pump(body: RequestBody): Promise<void> {
    for await (const group of body.groups()) if (!(await this.write(group))) return body.cancel();
    await this.write(null);
  }

  async #ask<Value>(step: string, given?: unknown, bytes?: Uint8Array): Promise<Answer<Value>> {
    const args = given ?? { id: this.#id, turn: ++this.#turns };
    const answer = await this.#carrier.request<Value>(`network.${step}`, args, bytes);
    const { failure } = Object(answer.value) as Partial<NetworkFailure>;
    if (failure) throw fetchFailed(failure);
    return answer;
  }

  abort(reason: unknown): void {
    this.#failure ??= { reason };
    for (const reject of this.#waiting) reject(this.#failure.reason);
    this.close();
  }
}
