import type { ResponseHead } from "../../../src/protocol/network.ts";
import Stream, { type Done } from "../node/stream.ts";
import type { Socket } from "./http-socket.ts";

/** Of these, Node keeps only the first. */
const SINGLE = /^(age|content-(length|type)|etag|expires|last-modified|location|retry-after|server)$/;

export class IncomingMessage extends Stream.Readable {
  readonly httpVersion = "1.1";
  readonly httpVersionMajor = 1;
  readonly httpVersionMinor = 1;
  readonly trailers = {};
  readonly rawTrailers = [];
  readonly headers: Record<string, string | string[]> = {};
  readonly headersDistinct: Record<string, string[]> = Object.create(null);
  readonly rawHeaders: string[];
  readonly socket: Socket;
  readonly connection: Socket;
  statusCode: number;
  statusMessage: string;
  url = "";
  complete = false;
  aborted = false;

  constructor(socket: Socket, { status, statusText, headers }: ResponseHead) {
    super();
    this.socket = this.connection = socket;
    this.statusCode = status;
    this.statusMessage = statusText;
    this.rawHeaders = headers.flat();
    for (const [name, value] of headers) this.headersDistinct[name] = [...(this.headersDistinct[name] ?? []), value];
    for (const [name, values] of Object.entries(this.headersDistinct)) {
      this.headers[name] =
        name === "set-cookie" ? values : values.slice(0, SINGLE.test(name) ? 1 : undefined).join(", ");
    }
  }

  setTimeout(delayMs: number, listener?: () => void): this {
    if (listener) this.on("timeout", listener);
    this.socket.setTimeout(delayMs);
    return this;
  }

  _read(): void {
    if (this.complete) return void this.push(null);
    this.socket.pull(this, () => {
      this.complete = true;
      this.socket.setTimeout(0);
    });
  }

  _destroy(error: unknown, done: Done): void {
    if (!this.complete) {
      this.aborted = true;
      this.emit("aborted");
      this.socket.destroy();
    }
    // As in Node, a body that nobody watches fails quietly.
    done(this.listenerCount("error") > 0 ? error : undefined);
  }
}
