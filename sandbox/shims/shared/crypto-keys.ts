import type { Copied } from "../../../src/protocol/shims.ts";
import { type KeyMaterial, recordOf } from "../web/crypto-key.ts";
import { bufferOf, dataOf } from "./buffers.ts";
import { isBinary } from "./bytes.ts";
import { coded, tag } from "./define.ts";

type Options = Record<string, unknown>;
type Described = KeyMaterial & { asymmetricKeyType?: string; asymmetricKeyDetails?: object };

const described = new WeakMap<object, Described>();
const materialOf = (key: unknown): Described | undefined => described.get(key as object) ?? recordOf(key);

export class KeyObject {
  constructor(key: Described) {
    described.set(this, key);
  }

  static from(key: unknown): KeyObject {
    const material = recordOf(key);
    if (!material) throw coded(new TypeError('The "key" argument must be a CryptoKey.'), "ERR_INVALID_ARG_TYPE");
    return create(material.type, key);
  }

  get type(): string | undefined {
    return materialOf(this)?.type;
  }

  get symmetricKeySize(): number | undefined {
    return this.type === "secret" ? materialOf(this)?.material.length : undefined;
  }

  get asymmetricKeyType(): string | undefined {
    return materialOf(this)?.asymmetricKeyType;
  }

  get asymmetricKeyDetails(): object | undefined {
    return materialOf(this)?.asymmetricKeyDetails;
  }

  export(options?: Options): unknown {
    const exported = host.native("key.export", keyOf(this), plain(options));
    return isBinary(exported) ? bufferOf(exported) : exported;
  }

  equals(other: KeyObject): boolean {
    return this.type === other.type && materialOf(this)?.material.join() === materialOf(other)?.material.join();
  }
}

tag(KeyObject);

/** Options with their bytes made ready for a native. */
export function plain(options: Options | undefined): Record<string, Copied> {
  const entries = Object.entries(options ?? {}).filter(([, value]) => typeof value !== "function");
  return Object.fromEntries(
    entries.map(([name, value]) => [name, isBinary(value) ? dataOf(value) : (value as Copied)]),
  );
}

/** Any of the ways to give Node a key, as `{ key or held, …options }`. */
export function keyOf(input: unknown): Record<string, Copied> {
  const isBare = typeof input !== "object" || input === null || isBinary(input) || materialOf(input);
  const { key, ...options } = (isBare ? { key: input } : input) as Options;
  const held = materialOf(key);
  if (held) return { ...plain(options), held: { type: held.type, material: held.material } };
  return {
    ...plain(options),
    key: options.format === "jwk" ? (key as Copied) : dataOf(key, options.encoding as string),
  };
}

/** The bytes of a secret key, however it is given. */
export const secretOf = (key: unknown, encoding?: string) => materialOf(key)?.material ?? dataOf(key, encoding);

function create(type: string, key: unknown): KeyObject {
  return new KeyObject(host.native("key.create", type, keyOf(key)) as Described);
}

export const createPublicKey = (key: unknown) => create("public", key);
export const createPrivateKey = (key: unknown) => create("private", key);

export function createSecretKey(key: unknown, encoding?: string): KeyObject {
  return new KeyObject({ type: "secret", material: dataOf(key, encoding).slice() });
}

export function generateKeyPairSync(type: string, options: Options = {}) {
  const { publicKeyEncoding, privateKeyEncoding, ...rest } = options;
  const privateKey = new KeyObject(host.native("key.generate", type, plain(rest)) as Described);
  const encoded = (key: KeyObject, encoding: unknown) => (encoding ? key.export(encoding as Options) : key);
  return {
    publicKey: encoded(createPublicKey(privateKey), publicKeyEncoding),
    privateKey: encoded(privateKey, privateKeyEncoding),
  };
}
