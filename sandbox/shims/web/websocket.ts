// The standard's interface, over the `ws` package, which has the protocol. That upgrades a request of `node:http`.
import type { Emitter } from "../node/events.ts";
import { tag } from "../shared/define.ts";
import { defineHandler } from "../shared/listeners.ts";
import { CloseEvent, ErrorEvent, Event, EventTarget, MessageEvent } from "./events.ts";

interface Client extends Emitter {
  readyState: number;
  protocol: string;
  binaryType: string;
  bufferedAmount: number;
  send(data: unknown): void;
  close(code?: number, reason?: string): void;
}

const STATES = { CONNECTING: 0, OPEN: 1, CLOSING: 2, CLOSED: 3 };

export class WebSocket extends EventTarget {
  readonly url: string;
  readonly extensions = "";
  binaryType = "blob";
  readonly #client: Client;

  /** As in Node, the second argument may be `{ protocols, headers }`. */
  constructor(
    address: unknown,
    init: string | string[] | { protocols?: string | string[]; headers?: HeadersInit } = [],
  ) {
    super();
    const url = URL.parse(`${address}`.replace(/^http/i, "ws"));
    if (!url || !/^wss?:$/.test(url.protocol) || url.hash) {
      throw new DOMException("A WebSocket takes a ws or wss URL with no fragment.", "SyntaxError");
    }
    const { protocols = [], headers } = typeof init === "string" || Array.isArray(init) ? { protocols: init } : init;
    const options = { perMessageDeflate: false, headers: Object.fromEntries(new Headers(headers)) };
    this.url = url.href;
    this.#client = new (require<new (...args: unknown[]) => Client>("ws"))(this.url, protocols, options);
    this.#client.binaryType = "arraybuffer";
    this.#client
      .on("open", () => this.dispatchEvent(new Event("open")))
      .on("message", (given, isBinary) => {
        const data = !isBinary ? `${given}` : this.binaryType === "blob" ? new Blob([given as ArrayBuffer]) : given;
        this.dispatchEvent(new MessageEvent("message", { data, origin: url.origin }));
      })
      .on("error", (error) => this.dispatchEvent(new ErrorEvent("error", { error, message: (error as Error).message })))
      .on("close", (code, reason) => {
        this.dispatchEvent(
          new CloseEvent("close", { code: code as number, reason: `${reason}`, wasClean: code !== 1006 }),
        );
      });
  }

  get readyState(): number {
    return this.#client.readyState;
  }

  get protocol(): string {
    return this.#client.protocol;
  }

  get bufferedAmount(): number {
    return this.#client.bufferedAmount;
  }

  send(data: unknown): void {
    if (this.readyState === STATES.CONNECTING) throw new DOMException("Sent before connected.", "InvalidStateError");
    const isBinary = data instanceof ArrayBuffer || ArrayBuffer.isView(data) || data instanceof Blob;
    this.#client.send(isBinary ? data : `${data}`);
  }

  close(code?: number, reason?: string): void {
    if (code !== undefined && code !== 1000 && !(code >= 3000 && code <= 4999)) {
      throw new DOMException("The code must be 1000, or from 3000 to 4999.", "InvalidAccessError");
    }
    if (new TextEncoder().encode(reason).length > 123)
      throw new DOMException("The reason is over 123 bytes.", "SyntaxError");
    this.#client.close(code ?? (reason ? 1000 : undefined), reason);
  }
}

for (const target of [WebSocket, WebSocket.prototype]) Object.assign(target, STATES);
for (const type of ["open", "message", "error", "close"]) defineHandler(WebSocket.prototype, type);
tag(WebSocket);
