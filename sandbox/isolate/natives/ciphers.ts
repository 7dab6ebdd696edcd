// Randomness, hashes, derived keys and ciphers.
import type { CipherGCM, CipherGCMTypes, DecipherGCM, Hash, Hmac } from "node:crypto";
import { bytes, count, fields, Handles, type Natives, nodeCrypto, text, unpooled } from "./native.ts";

const optionalCount = (value: unknown) => (value === undefined ? undefined : count(value));

function createHash(kind: unknown): Hash | Hmac {
  const { algorithm, key, outputLength } = fields(kind, ["algorithm", "key", "outputLength"]);
  if (key !== undefined) return nodeCrypto().createHmac(text(algorithm), bytes(key));
  return nodeCrypto().createHash(text(algorithm), { outputLength: optionalCount(outputLength) });
}

function authTagOf(cipher: CipherGCM | DecipherGCM): Uint8Array | undefined {
  try {
    return unpooled((cipher as CipherGCM).getAuthTag());
  } catch {
    // Only some modes have one, and only when they encrypt.
    return undefined;
  }
}

export function cipherNatives(): Natives {
  const hashes = new Handles<Hash | Hmac>();
  const ciphers = new Handles<CipherGCM | DecipherGCM>();

  return {
    "random.bytes": (size) => unpooled(nodeCrypto().randomBytes(count(size))),
    "random.int": (min, max) => nodeCrypto().randomInt(min as number, max as number),
    "random.uuid": () => nodeCrypto().randomUUID(),

    "hash.names": () => nodeCrypto().getHashes(),
    "hash.check": (algorithm) => void nodeCrypto().createHash(text(algorithm)),
    "hash.open": (kind) => hashes.add(createHash(kind)),
    "hash.copy": (handle) => hashes.add((hashes.get(handle) as Hash).copy()),
    "hash.update": (handle, input) => void hashes.get(handle).update(bytes(input)),
    "hash.digest"(handleOrKind, input) {
      const hash = typeof handleOrKind === "number" ? hashes.take(handleOrKind) : createHash(handleOrKind);
      return unpooled(hash.update(bytes(input)).digest());
    },
    "hash.equal": (a, b) => nodeCrypto().timingSafeEqual(bytes(a), bytes(b)),

    "derive.pbkdf2": (password, salt, iterations, length, digest) =>
      unpooled(nodeCrypto().pbkdf2Sync(bytes(password), bytes(salt), count(iterations), count(length), text(digest))),
    "derive.scrypt"(password, salt, length, options) {
      const costs = fields(options, ["N", "r", "p", "cost", "blockSize", "parallelization", "maxmem"]);
      return unpooled(nodeCrypto().scryptSync(bytes(password), bytes(salt), count(length), costs));
    },
    "derive.hkdf": (digest, key, salt, info, length) =>
      nodeCrypto().hkdfSync(text(digest), bytes(key), bytes(salt), bytes(info), count(length)),

    "cipher.names": () => nodeCrypto().getCiphers(),
    "cipher.open"(direction, algorithm, key, iv, authTagLength) {
      const args = [
        text(algorithm) as CipherGCMTypes,
        bytes(key),
        iv === null ? Buffer.alloc(0) : bytes(iv),
        { authTagLength: optionalCount(authTagLength) },
      ] as const;
      return ciphers.add(
        direction === "encrypt" ? nodeCrypto().createCipheriv(...args) : nodeCrypto().createDecipheriv(...args),
      );
    },
    "cipher.update": (handle, input) => unpooled(ciphers.get(handle).update(bytes(input))),
    "cipher.setAutoPadding": (handle, padding) => void ciphers.get(handle).setAutoPadding(padding === true),
    "cipher.setAuthTag": (handle, tag) => void (ciphers.get(handle) as DecipherGCM).setAuthTag(bytes(tag)),
    "cipher.setAAD": (handle, input, length) =>
      void ciphers
        .get(handle)
        .setAAD(bytes(input), length === undefined ? undefined : { plaintextLength: count(length) }),
    "cipher.final"(handle) {
      const cipher = ciphers.take(handle);
      return { output: unpooled(cipher.final()), tag: authTagOf(cipher) };
    },
  };
}
