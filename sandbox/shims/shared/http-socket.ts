// What Node's HTTP clients take for a socket. The real one is the kernel's, so this carries bytes only after an upgrade.
import type { Exchange } from "../../../src/protocol/shims.ts";
import Stream, { type Done, type NodeStream } from "../node/stream.ts";

/** A failure of the network comes as `fetch`'s. Clients of `http` read the code, and retry on Node's for a lost connection. */
function plainError(error: unknown): unknown {
  const cause = error instanceof TypeError && (error.cause as { code?: string } | undefined);
  if (!cause) return error;
  return cause.code === "UND_ERR_SOCKET" ? Object.assign(cause, { code: "ECONNRESET" }) : cause;
}

export const bufferOf = (bytes: Uint8Array) =>
  require<{ Buffer: { from(...view: unknown[]): Uint8Array } }>("../node/buffer.ts").Buffer.from(
    bytes.buffer,
    bytes.byteOffset,
    bytes.length,
  );

export class Socket extends Stream.Duplex {
  readonly connecting = false;
  readonly encrypted: true | undefined;
  readonly authorized: true | undefined;
  exchange: Exchange | undefined;
  isUpgraded = false;
  timeout = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(isSecure: boolean) {
    super({ allowHalfOpen: false });
    this.encrypted = this.authorized = isSecure || undefined;
  }

  /** Emits `timeout` once nothing has moved for that long. */
  setTimeout(delayMs: number, listener?: () => void): this {
    this.timeout = delayMs;
    if (listener) this[delayMs > 0 ? "once" : "removeListener"]("timeout", listener);
    this.#touch();
    return this;
  }

  /** Waits for one step of the exchange. What `then` throws is the plugin's own error, and is not passed to `fail`. */
  step<Value>(step: Promise<Value> | undefined, then: (value: Value) => void, fail: Done): void {
    step?.then(
      (value) => {
        this.#touch();
        if (!this.destroyed) then(value);
      },
      (error) => fail(plainError(error)),
    );
  }

  /** Pushes the next bytes that arrive into `stream`. */
  pull(stream: NodeStream, onEnd?: () => void): void {
    const push = (bytes: Uint8Array | null) => {
      if (!bytes) onEnd?.();
      stream.push(bytes && bufferOf(bytes));
    };
    this.step(this.exchange?.read(), push, (error) => stream.destroy(error));
  }

  /** `null` is the end. */
  send(parts: Uint8Array[] | null, done: Done): void {
    this.step(this.exchange?.write(parts), () => done(), done);
  }

  _read(): void {
    if (this.isUpgraded) this.pull(this);
  }

  _writev(writes: { chunk: Uint8Array }[], done: Done): void {
    this.send(
      writes.map(({ chunk }) => chunk),
      done,
    );
  }

  _final(done: Done): void {
    this.send(null, done);
  }

  _destroy(error: unknown, done: Done): void {
    this.setTimeout(0);
    this.exchange?.close();
    done(error);
  }

  #touch(): void {
    clearTimeout(this.#timer);
    if (this.timeout > 0 && !this.destroyed) this.#timer = setTimeout(() => this.emit("timeout"), this.timeout);
  }
}

for (const name of ["setNoDelay", "setKeepAlive", "ref", "unref"]) {
  Object.assign(Socket.prototype, {
    [name](this: Socket) {
      return this;
    },
  });
}
