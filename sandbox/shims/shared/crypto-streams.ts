// Hashes, signatures and ciphers: the objects of `node:crypto` that are fed piece by piece.
import type { Done } from "../node/stream.ts";
import type { Decoder } from "../node/string-decoder.ts";
import { bufferOf, dataOf, outputOf } from "./buffers.ts";
import { type Bytes, concat } from "./bytes.ts";
import { keyOf, secretOf } from "./crypto-keys.ts";
import { coded } from "./define.ts";

const STREAM_METHODS =
  "on once off addListener removeListener prependListener emit listenerCount write end read pipe unpipe " +
  "pause resume destroy setEncoding";

/** In Node each is also a stream. Few use that, so it becomes one only when a stream's method is first read. */
abstract class Fed {
  abstract update(data: unknown, encoding?: string): unknown;
  /** The stream's last output. */
  abstract _last(): unknown;

  static {
    for (const name of [...STREAM_METHODS.split(" "), "_readableState", "_writableState", Symbol.asyncIterator]) {
      Object.defineProperty(Fed.prototype, name, {
        get(this: Fed) {
          return Reflect.get(this.#becomeStream(), name);
        },
      });
    }
  }

  #becomeStream(): this {
    const { Transform } = require<typeof import("../node/stream.ts").default>("../node/stream.ts");
    const { constructor: _, ...own } = Object.getOwnPropertyDescriptors(Object.getPrototypeOf(this));
    Object.setPrototypeOf(Object.defineProperties(this, own), Transform.prototype);
    const attempt = (work: () => unknown, done: (error: unknown, output?: unknown) => void) => {
      let output: unknown;
      try {
        output = work();
      } catch (error) {
        return done(error);
      }
      done(null, output instanceof Uint8Array ? output : undefined);
    };
    Transform.call(this, {
      transform: (chunk: Bytes, _encoding: string, done: Done) => attempt(() => this.update(chunk), done),
      flush: (done: Done) => attempt(() => this._last(), done),
    });
    return this;
  }
}

/** Input is gathered up to this size, so that most hashes take one trip and leave nothing open in the process. */
const BATCH = 64 * 1024;

type HashKind = { algorithm: string; key?: Bytes; outputLength?: number };

export class Hash extends Fed {
  readonly #kind: HashKind;
  #handle: number | undefined;
  #pending: Bytes[] | undefined = [];
  #size = 0;

  constructor(kind: HashKind) {
    super();
    host.native("hash.check", kind.algorithm);
    this.#kind = kind;
  }

  update(data: unknown, encoding?: string): this {
    const bytes = dataOf(data, encoding);
    this.#size += bytes.length;
    this.#open().push(this.#size < BATCH ? bytes.slice() : bytes);
    if (this.#size >= BATCH) {
      this.#handle ??= host.native("hash.open", this.#kind) as number;
      host.native("hash.update", this.#handle, this.#drain());
    }
    return this;
  }

  digest(encoding?: string): unknown {
    const rest = this.#drain();
    this.#pending = undefined;
    return outputOf(host.native("hash.digest", this.#handle ?? this.#kind, rest), encoding);
  }

  copy(): Hash {
    const copy = new Hash(this.#kind);
    copy.#pending = [...this.#open()];
    copy.#size = this.#size;
    copy.#handle = this.#handle && (host.native("hash.copy", this.#handle) as number);
    return copy;
  }

  _last(): unknown {
    return this.digest();
  }

  #open(): Bytes[] {
    if (!this.#pending) throw coded(new Error("Digest already called"), "ERR_CRYPTO_HASH_FINALIZED");
    return this.#pending;
  }

  #drain(): Bytes {
    const parts = this.#open().splice(0);
    this.#size = 0;
    return parts.length === 1 ? (parts[0] as Bytes) : concat(parts);
  }
}

export class Signature extends Fed {
  readonly #algorithm: string;
  readonly #parts: Bytes[] = [];

  constructor(algorithm: string) {
    super();
    host.native("hash.check", algorithm);
    this.#algorithm = algorithm;
  }

  update(data: unknown, encoding?: string): this {
    this.#parts.push(dataOf(data, encoding).slice());
    return this;
  }

  sign(key: unknown, encoding?: string): unknown {
    return outputOf(host.native("key.sign", this.#algorithm, concat(this.#parts), keyOf(key)), encoding);
  }

  verify(key: unknown, signature: unknown, encoding?: string): unknown {
    return host.native("key.verify", this.#algorithm, concat(this.#parts), keyOf(key), dataOf(signature, encoding));
  }

  _last(): void {}
}

export class Cipher extends Fed {
  readonly #handle: number;
  #tag: Bytes | undefined;
  #decoder: Decoder | undefined;

  constructor(
    direction: "encrypt" | "decrypt",
    algorithm: string,
    key: unknown,
    iv: unknown,
    options?: { authTagLength?: number },
  ) {
    super();
    const nonce = iv === null ? null : dataOf(iv);
    this.#handle = host.native(
      "cipher.open",
      direction,
      algorithm,
      secretOf(key),
      nonce,
      options?.authTagLength,
    ) as number;
  }

  update(data: unknown, inputEncoding?: string, encoding?: string): unknown {
    return this.#output(host.native("cipher.update", this.#handle, dataOf(data, inputEncoding)), encoding, "write");
  }

  final(encoding?: string): unknown {
    const { output, tag } = host.native("cipher.final", this.#handle) as { output: Bytes; tag?: Bytes };
    this.#tag = tag;
    return this.#output(output, encoding, "end");
  }

  getAuthTag(): unknown {
    if (!this.#tag) throw coded(new Error("Invalid state for operation getAuthTag"), "ERR_CRYPTO_INVALID_STATE");
    return bufferOf(this.#tag.slice());
  }

  setAuthTag(tag: unknown, encoding?: string): this {
    host.native("cipher.setAuthTag", this.#handle, dataOf(tag, encoding));
    return this;
  }

  setAAD(data: unknown, options?: { encoding?: string; plaintextLength?: number }): this {
    host.native("cipher.setAAD", this.#handle, dataOf(data, options?.encoding), options?.plaintextLength);
    return this;
  }

  setAutoPadding(padding = true): this {
    host.native("cipher.setAutoPadding", this.#handle, Boolean(padding));
    return this;
  }

  _last(): unknown {
    return this.final();
  }

  /** A character, or a group of base64, may span two outputs. */
  #output(bytes: unknown, encoding: string | undefined, step: "write" | "end"): unknown {
    if (!encoding || encoding === "buffer") return bufferOf(bytes);
    this.#decoder ??= new (require<
      typeof import("../node/string-decoder.ts")
    >("../node/string-decoder.ts").StringDecoder)(encoding);
    return this.#decoder[step](bufferOf(bytes));
  }
}
