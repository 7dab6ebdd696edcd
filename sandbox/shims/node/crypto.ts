import { bufferOf, dataOf, outputOf, withCallback } from "../shared/buffers.ts";
import { type Bytes, viewOf } from "../shared/bytes.ts";
import * as keys from "../shared/crypto-keys.ts";
import { Cipher, Hash, Signature } from "../shared/crypto-streams.ts";
import { withRefusals } from "../shared/refusal.ts";
import { crypto as webcrypto } from "../web/crypto.ts";

type Options = Record<string, unknown>;
type CipherArguments = [algorithm: string, key: unknown, iv: unknown, options?: { authTagLength?: number }];

const { keyOf, secretOf, plain, ...keyFunctions } = keys;

/** A function that answers at once, unless its last argument is a callback. */
function eitherWay(work: (...args: never[]) => unknown) {
  return (...args: unknown[]) =>
    typeof args.at(-1) === "function" ? withCallback(work)(...args) : work(...(args as never[]));
}

const randomBytes = (size: number) => bufferOf(host.native("random.bytes", size));

function randomFillSync(target: ArrayBufferView & { BYTES_PER_ELEMENT?: number }, offset = 0, size?: number) {
  const unit = target.BYTES_PER_ELEMENT ?? 1;
  const bytes = viewOf(target);
  bytes.set(
    host.native("random.bytes", size === undefined ? bytes.length - offset * unit : size * unit) as Bytes,
    offset * unit,
  );
  return target;
}

function pbkdf2Sync(password: unknown, salt: unknown, iterations: number, length: number, digest: string) {
  return bufferOf(host.native("derive.pbkdf2", dataOf(password), dataOf(salt), iterations, length, digest));
}

function scryptSync(password: unknown, salt: unknown, length: number, options?: Options) {
  return bufferOf(host.native("derive.scrypt", dataOf(password), dataOf(salt), length, plain(options)));
}

function hkdfSync(digest: string, key: unknown, salt: unknown, info: unknown, length: number) {
  return host.native("derive.hkdf", digest, secretOf(key), dataOf(salt), dataOf(info), length);
}

function generateKeyPair(...args: unknown[]): void {
  const done = args.pop() as (...outcome: unknown[]) => void;
  withCallback(keys.generateKeyPairSync)(...args, (error: unknown, pair?: Options) =>
    done(error, pair?.publicKey, pair?.privateKey),
  );
}

Object.defineProperty(generateKeyPair, Symbol.for("nodejs.util.promisify.custom"), {
  value: async (type: string, options?: Options) => keys.generateKeyPairSync(type, options),
});

const rsa = (operation: string) => (key: unknown, data: unknown) =>
  bufferOf(host.native("key.rsa", operation, keyOf(key), dataOf(data)));

export default withRefusals("crypto", {
  ...(host.native("builtin.constants", "crypto") as object),
  webcrypto,
  subtle: webcrypto.subtle,

  getRandomValues: webcrypto.getRandomValues,
  randomUUID: webcrypto.randomUUID,
  randomBytes: eitherWay(randomBytes),
  pseudoRandomBytes: eitherWay(randomBytes),
  randomInt: eitherWay((a: number, b?: number) => host.native("random.int", b === undefined ? 0 : a, b ?? a)),
  randomFillSync,
  randomFill: withCallback(randomFillSync),

  Hash,
  Hmac: Hash,
  createHash: (algorithm: string, options?: { outputLength?: number }) =>
    new Hash({ algorithm, outputLength: options?.outputLength }),
  createHmac: (algorithm: string, key: unknown, options?: { encoding?: string }) =>
    new Hash({ algorithm, key: secretOf(key, options?.encoding).slice() }),
  hash(algorithm: string, data: unknown, options: string | { outputEncoding?: string; outputLength?: number } = {}) {
    const { outputEncoding = "hex", outputLength } =
      typeof options === "string" ? { outputEncoding: options } : options;
    return outputOf(host.native("hash.digest", { algorithm, outputLength }, dataOf(data)), outputEncoding);
  },
  timingSafeEqual: (a: unknown, b: unknown) => host.native("hash.equal", dataOf(viewOf(a)), dataOf(viewOf(b))),
  getHashes: () => host.native("hash.names"),
  getFips: () => 0,

  pbkdf2Sync,
  pbkdf2: withCallback(pbkdf2Sync),
  scryptSync,
  scrypt: withCallback(scryptSync),
  hkdfSync,
  hkdf: withCallback(hkdfSync),

  createCipheriv: (...args: CipherArguments) => new Cipher("encrypt", ...args),
  createDecipheriv: (...args: CipherArguments) => new Cipher("decrypt", ...args),
  getCiphers: () => host.native("cipher.names"),

  ...keyFunctions,
  generateKeyPair,
  createSign: (algorithm: string) => new Signature(algorithm),
  createVerify: (algorithm: string) => new Signature(algorithm),
  sign: eitherWay((algorithm: string | null, data: unknown, key: unknown) =>
    bufferOf(host.native("key.sign", algorithm, dataOf(data), keyOf(key))),
  ),
  verify: eitherWay((algorithm: string | null, data: unknown, key: unknown, signature: unknown) =>
    host.native("key.verify", algorithm, dataOf(data), keyOf(key), dataOf(signature)),
  ),
  diffieHellman: (pair: Options) => bufferOf(host.native("key.agree", keyOf(pair.privateKey), keyOf(pair.publicKey))),
  publicEncrypt: rsa("publicEncrypt"),
  publicDecrypt: rsa("publicDecrypt"),
  privateEncrypt: rsa("privateEncrypt"),
  privateDecrypt: rsa("privateDecrypt"),
  getCurves: () => host.native("key.curves"),
});
