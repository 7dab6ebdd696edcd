// Keys live in the isolate and come with each operation, so the process holds none between two of them.
import type { JsonWebKey, KeyExportOptions, KeyObject, webcrypto } from "node:crypto";
import { bytes, fields, type Natives, nodeCrypto, oneOf, text, unpooled } from "./native.ts";

const TYPES = ["secret", "public", "private"] as const;
const USE_OPTIONS = ["padding", "saltLength", "dsaEncoding", "oaepHash", "oaepLabel"];
const PAIR_OPTIONS = [
  "modulusLength",
  "publicExponent",
  "hashAlgorithm",
  "mgf1HashAlgorithm",
  "saltLength",
  "divisorLength",
  "namedCurve",
];

function pack(key: KeyObject) {
  const { type, asymmetricKeyType, asymmetricKeyDetails } = key;
  const material =
    type === "secret" ? key.export() : key.export({ format: "der", type: type === "public" ? "spki" : "pkcs8" });
  return { type, material: unpooled(material), asymmetricKeyType, asymmetricKeyDetails };
}

function unpack(packed: unknown): KeyObject {
  const { type, material } = fields(packed, ["type", "material"]);
  const key = bytes(material);
  if (type === "secret") return nodeCrypto().createSecretKey(key);
  if (type === "public") return nodeCrypto().createPublicKey({ key, format: "der", type: "spki" });
  return nodeCrypto().createPrivateKey({ key, format: "der", type: "pkcs8" });
}

/** A key that the isolate holds, or one to parse. It is always bytes or a JWK, never the name of a place. */
function keyOf(input: unknown, wanted: (typeof TYPES)[number]): KeyObject {
  const { held, key, ...options } = fields(input, ["held", "key", "format", "type", "passphrase"]);
  if (held !== undefined) return unpack(held);
  const source =
    options.format === "jwk" ? { format: "jwk" as const, key: key as JsonWebKey } : { ...options, key: bytes(key) };
  return wanted === "public" ? nodeCrypto().createPublicKey(source) : nodeCrypto().createPrivateKey(source);
}

const inUse = (input: unknown, wanted: "public" | "private") => ({
  ...fields(input, USE_OPTIONS),
  key: keyOf(input, wanted),
});
const digestOf = (algorithm: unknown) => (algorithm === null || algorithm === undefined ? null : text(algorithm));

const SUBTLE = [
  "encrypt",
  "decrypt",
  "sign",
  "verify",
  "digest",
  "generateKey",
  "deriveKey",
  "deriveBits",
  "importKey",
  "exportKey",
  "wrapKey",
  "unwrapKey",
] as const;

/** Turns packed keys back into CryptoKeys: among the arguments, or one level down in an algorithm. */
function revive(value: unknown, nested = false): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value) || ArrayBuffer.isView(value)) return value;
  if ("cryptoKey" in value) {
    const { algorithm, extractable, usages } = fields(value.cryptoKey, ["algorithm", "extractable", "usages"]);
    const key = unpack(value.cryptoKey) as KeyObject & { toCryptoKey(...args: unknown[]): webcrypto.CryptoKey };
    return key.toCryptoKey(algorithm, extractable, usages);
  }
  return nested ? value : Object.fromEntries(Object.entries(value).map(([name, field]) => [name, revive(field, true)]));
}

function packCryptoKey(key: webcrypto.CryptoKey) {
  const { type, material } = pack(nodeCrypto().KeyObject.from(key));
  const { algorithm, extractable, usages } = key;
  const exponent = "publicExponent" in algorithm && {
    publicExponent: unpooled(algorithm.publicExponent as Uint8Array),
  };
  return { cryptoKey: { type, material, algorithm: { ...algorithm, ...exponent }, extractable, usages } };
}

export const keyNatives: Natives = {
  "key.create"(type, input) {
    const wanted = oneOf(type, TYPES);
    const key = keyOf(input, wanted);
    if (key.type === wanted) return pack(key);
    if (wanted === "public") return pack(nodeCrypto().createPublicKey(key));
    throw Object.assign(new TypeError(`Expected a ${wanted} key, but got a ${key.type} one.`), {
      code: "ERR_INVALID_ARG_TYPE",
    });
  },
  "key.export"(input, options) {
    const exported: unknown = keyOf(input, "private").export(
      fields<KeyExportOptions<"der">>(options, ["format", "type", "cipher", "passphrase"]),
    );
    return exported instanceof Uint8Array ? unpooled(exported) : exported;
  },
  "key.generate": (type, options) =>
    pack(
      nodeCrypto().generateKeyPairSync(text(type) as "rsa", fields<{ modulusLength: number }>(options, PAIR_OPTIONS))
        .privateKey,
    ),
  "key.curves": () => nodeCrypto().getCurves(),
  "key.sign": (algorithm, input, key) =>
    unpooled(nodeCrypto().sign(digestOf(algorithm), bytes(input), inUse(key, "private"))),
  "key.verify": (algorithm, input, key, signature) =>
    nodeCrypto().verify(digestOf(algorithm), bytes(input), inUse(key, "public"), bytes(signature)),
  "key.agree": (own, other) =>
    unpooled(nodeCrypto().diffieHellman({ privateKey: keyOf(own, "private"), publicKey: keyOf(other, "public") })),
  "key.rsa"(operation, key, input) {
    const name = oneOf(operation, ["publicEncrypt", "publicDecrypt", "privateEncrypt", "privateDecrypt"]);
    return unpooled(nodeCrypto()[name](inUse(key, name.startsWith("public") ? "public" : "private"), bytes(input)));
  },

  async subtle(method, args) {
    const { subtle } = nodeCrypto().webcrypto;
    const name = oneOf(method, SUBTLE);
    const revived = (Array.isArray(args) ? args : []).map((argument) => revive(argument));
    const result = await Reflect.apply(subtle[name], subtle, revived);
    if (result instanceof ArrayBuffer || typeof result === "boolean" || name === "exportKey") return result;
    if (!("privateKey" in result)) return packCryptoKey(result);
    return { publicKey: packCryptoKey(result.publicKey), privateKey: packCryptoKey(result.privateKey) };
  },
};
