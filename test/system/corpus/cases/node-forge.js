import forge from "node-forge";

export default async function () {
  const { privateKey, publicKey } = forge.pki.rsa.generateKeyPair(1024);
  const digest = forge.md.sha256.create().update("a");
  return [publicKey.verify(digest.digest().bytes(), privateKey.sign(digest)), digest.digest().toHex()];
}
