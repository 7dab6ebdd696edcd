import nodeCrypto from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { attempt, codeOf, hex, noise } from "./observe.js";

const { subtle } = crypto;
const message = noise(100);

export default {
  async "random values fill just what they are given"() {
    const bytes = new Uint8Array(64);
    crypto.getRandomValues(bytes.subarray(16, 48));
    nodeCrypto.randomFillSync(bytes, 0, 0);
    const isFilled = [0, 16, 32, 48].map((at) => bytes.subarray(at, at + 16).some(Boolean));
    return [
      [
        isFilled,
        crypto.randomUUID().length,
        (await promisify(nodeCrypto.randomBytes)(5)).length,
        nodeCrypto.randomInt(3, 4),
      ],
      await attempt(() => crypto.getRandomValues(new Float32Array(1))),
      await attempt(() => crypto.getRandomValues(new Uint8Array(65_537))),
    ];
  },

  async "subtle digests, derives, encrypts and wraps"() {
    const password = await subtle.importKey("raw", message.subarray(3, 9), "PBKDF2", false, ["deriveKey"]);
    const derivation = { name: "PBKDF2", salt: noise(8), iterations: 10, hash: "SHA-256" };
    const key = await subtle.deriveKey(derivation, password, { name: "AES-GCM", length: 256 }, true, [
      "encrypt",
      "decrypt",
      "wrapKey",
    ]);
    const gcm = { name: "AES-GCM", iv: noise(12).buffer };
    const sealed = await subtle.encrypt(gcm, key, message);
    return [
      [hex(await subtle.digest("SHA-384", message)), hex(sealed), hex(await subtle.decrypt(gcm, key, sealed))],
      [key instanceof CryptoKey, key.algorithm, key.usages.toSorted(), (await subtle.exportKey("jwk", key)).k],
      hex(await subtle.wrapKey("raw", key, key, gcm)),
      await attempt(() => subtle.decrypt(gcm, key, message)),
      await attempt(() => subtle.exportKey("raw", password)),
      await attempt(() => subtle.digest("MD5", message)),
    ];
  },

  async "subtle signs and agrees with pairs of keys"() {
    const results = [];
    const rsa = { modulusLength: 1024, publicExponent: Uint8Array.of(1, 0, 1), saltLength: 8 };
    for (const choice of [{ name: "ECDSA", namedCurve: "P-256" }, { name: "Ed25519" }, { name: "RSA-PSS", ...rsa }]) {
      const algorithm = { ...choice, hash: "SHA-256" };
      const { publicKey, privateKey } = await subtle.generateKey(algorithm, false, ["sign", "verify"]);
      const signature = await subtle.sign(algorithm, privateKey, message);
      const imported = await subtle.importKey("jwk", await subtle.exportKey("jwk", publicKey), algorithm, true, [
        "verify",
      ]);
      const verify = (data) => subtle.verify(algorithm, imported, signature, data);
      results.push([await verify(message), await verify(noise(3)), privateKey.algorithm, privateKey.extractable]);
    }
    const [a, b] = await Promise.all(
      [1, 2].map(() => subtle.generateKey({ name: "ECDH", namedCurve: "P-256" }, false, ["deriveBits"])),
    );
    const shared = async (own, other) =>
      hex(await subtle.deriveBits({ name: "ECDH", public: other.publicKey }, own.privateKey, 128));
    return [results, (await shared(a, b)) === (await shared(b, a))];
  },

  async "hashes take input in pieces, as copies and as streams"() {
    const long = noise(200_000);
    const reused = Buffer.from("abc");
    const hash = nodeCrypto.createHash("sha256").update(reused).update("ff", "hex");
    reused.fill(0);
    const copies = [
      hash.copy().digest("base64url"),
      hash.update(long).update("x").copy().digest("hex"),
      hex(hash.digest()),
    ];
    const streamed = await buffer(Readable.from([long, long]).pipe(nodeCrypto.createHash("md5")));
    return [
      [
        copies,
        hex(streamed),
        nodeCrypto.createHmac("sha1", "key").update(long).digest("hex"),
        nodeCrypto.hash("sha512", "a"),
      ],
      [await codeOf(() => hash.digest()), await attempt(() => nodeCrypto.createHash("none"))],
      [nodeCrypto.timingSafeEqual(message, noise(100)), await codeOf(() => nodeCrypto.timingSafeEqual(message, long))],
    ];
  },

  async "keys are derived from passwords"() {
    return [
      hex(await promisify(nodeCrypto.pbkdf2)("pw", "salt", 10, 16, "sha256")),
      hex(nodeCrypto.scryptSync("pw", message, 16, { N: 16 })),
      hex(nodeCrypto.hkdfSync("sha256", "key", "salt", "info", 16)),
    ];
  },

  async "ciphers encrypt, authenticate and stream"() {
    const [key, iv] = [noise(32), noise(16)];
    const cipher = nodeCrypto.createCipheriv("aes-256-gcm", nodeCrypto.createSecretKey(key), iv).setAAD(message);
    const sealed =
      cipher.update("é€", "utf8", "base64") + cipher.update("😀", "utf8", "base64") + cipher.final("base64");
    const open = (tag) => {
      const decipher = nodeCrypto.createDecipheriv("aes-256-gcm", key, iv).setAAD(message).setAuthTag(tag);
      return decipher.update(sealed, "base64", "utf8") + decipher.final("utf8");
    };
    const streamed = await buffer(Readable.from([message]).pipe(nodeCrypto.createCipheriv("aes-256-cbc", key, iv)));
    return [sealed, open(cipher.getAuthTag()), await attempt(() => open(iv)), hex(streamed)];
  },

  async "key objects are made, exported, parsed and used"() {
    const { publicKey, privateKey } = await promisify(nodeCrypto.generateKeyPair)("rsa", { modulusLength: 1024 });
    const pem = privateKey.export({ type: "pkcs8", format: "pem", cipher: "aes-128-cbc", passphrase: "pw" });
    const signature = nodeCrypto.createSign("RSA-SHA256").update("text").sign({ key: pem, passphrase: "pw" }, "base64");
    const parsed = nodeCrypto.createPublicKey({ key: publicKey.export({ format: "jwk" }), format: "jwk" });
    const edwards = nodeCrypto.generateKeyPairSync("ed25519", { publicKeyEncoding: { type: "spki", format: "pem" } });
    return [
      [parsed.equals(publicKey), parsed.asymmetricKeyType, parsed.asymmetricKeyDetails.modulusLength, privateKey.type],
      nodeCrypto.createVerify("RSA-SHA256").update("text").verify(parsed, signature, "base64"),
      nodeCrypto.verify(null, message, edwards.publicKey, nodeCrypto.sign(null, message, edwards.privateKey)),
      `${nodeCrypto.privateDecrypt(privateKey, nodeCrypto.publicEncrypt(parsed, Buffer.from("secret")))}`,
      await attempt(() => nodeCrypto.createPrivateKey("not a key")),
    ];
  },
};
