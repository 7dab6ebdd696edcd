import { hmac } from "@noble/hashes/hmac.js";
import { pbkdf2Async } from "@noble/hashes/pbkdf2.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";

export default async function () {
  const message = utf8ToBytes("invoice 2041: 99,50 €");
  const key = await pbkdf2Async(sha256, "sample passphrase", "sample salt", { c: 1000, dkLen: 32 });
  return {
    digest: bytesToHex(sha256(message)),
    key: bytesToHex(key),
    signature: bytesToHex(hmac(sha256, key, message)),
  };
}
