import type { Copied } from "../../../src/protocol/shims.ts";
import { type Bytes, isBinary, tight, viewOf } from "../shared/bytes.ts";
import { tag } from "../shared/define.ts";
import { type KeyRecord, keyFrom, recordOf } from "./crypto-key.ts";

const METHODS =
  "encrypt decrypt sign verify digest generateKey deriveKey deriveBits importKey exportKey wrapKey unwrapKey".split(
    " ",
  );

/** Keys stand among the arguments, or one level down in an algorithm. */
function outgoing(value: unknown, nested = false): Copied {
  const record = recordOf(value);
  if (record) return { cryptoKey: record };
  if (isBinary(value)) return tight(value);
  if (nested || typeof value !== "object" || value === null || Array.isArray(value)) return value as Copied;
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, outgoing(field, true)]));
}

function incoming(value: unknown): unknown {
  const { cryptoKey, publicKey, privateKey } = value as {
    cryptoKey?: KeyRecord;
    publicKey?: object;
    privateKey?: object;
  };
  if (cryptoKey) return keyFrom(cryptoKey);
  return publicKey ? { publicKey: incoming(publicKey), privateKey: incoming(privateKey) } : value;
}

export class SubtleCrypto {}

for (const method of METHODS) {
  async function run(...args: unknown[]) {
    try {
      return incoming(
        await host.nativeAsync(
          "subtle",
          method,
          args.map((argument) => outgoing(argument)),
        ),
      );
    } catch (error) {
      const { name, message } = error as Error;
      throw /^(Type|Range)?Error$/.test(name) ? error : new DOMException(message, name);
    }
  }
  Object.defineProperty(SubtleCrypto.prototype, method, { value: run, writable: true, configurable: true });
}

const subtle = new SubtleCrypto();

export class Crypto {
  get subtle(): SubtleCrypto {
    return subtle;
  }

  getRandomValues<View extends ArrayBufferView>(view: View): View {
    if (!ArrayBuffer.isView(view) || /Float|DataView/.test(Object.prototype.toString.call(view))) {
      throw new DOMException("The data argument must be an integer-type TypedArray", "TypeMismatchError");
    }
    if (view.byteLength > 65_536)
      throw new DOMException("The requested length exceeds 65,536 bytes", "QuotaExceededError");
    viewOf(view).set(host.native("random.bytes", view.byteLength) as Bytes);
    return view;
  }

  randomUUID(): string {
    return host.native("random.uuid") as string;
  }
}

tag(Crypto, SubtleCrypto);

export const crypto = new Crypto();
