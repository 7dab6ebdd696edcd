// The certificates with which TLS from a jail ends in the kernel (RFC 5280). They are only written, never parsed, and
// have one shape. So no library is loaded for them, which every server's start would wait for.
import { createHash, generateKeyPairSync, type KeyObject, randomBytes, sign } from "node:crypto";
import ipaddr from "ipaddr.js";
import { fixedAddresses } from "../../authority/addresses.ts";
import { isAddress } from "../../authority/hosts.ts";

/** One value in DER: its tag, its length and its content. */
function der(tag: number, ...content: Uint8Array[]): Buffer {
  const length = content.reduce((sum, part) => sum + part.length, 0);
  const size = length < 0x80 ? [length] : length < 0x100 ? [0x81, length] : [0x82, length >> 8, length];
  return Buffer.concat([Buffer.of(tag, ...size), ...content]);
}

const sequence = (...content: Uint8Array[]) => der(0x30, ...content);
const octets = (content: Uint8Array) => der(0x04, content);
const oid = (hex: string) => der(0x06, Buffer.from(hex, "hex"));
const commonName = (text: string) => sequence(der(0x31, sequence(oid("550403"), der(0x0c, Buffer.from(text)))));
const TRUE = der(0x01, Buffer.of(0xff));

const ECDSA_WITH_SHA256 = sequence(oid("2a8648ce3d040302"));
const VERSION_3 = der(0xa0, der(0x02, Buffer.of(2)));
/** The keys end with the jail, so no date needs to end them. */
const ALWAYS = sequence(der(0x17, Buffer.from("200101000000Z")), der(0x18, Buffer.from("99991231235959Z")));
const IS_AUTHORITY = sequence(oid("551d13"), TRUE, octets(sequence(TRUE)));
const SIGNS_CERTIFICATES = sequence(oid("551d0f"), TRUE, octets(der(0x03, Buffer.of(2, 0x04))));
const IS_SERVER = sequence(oid("551d25"), octets(sequence(oid("2b06010505070301"))));
const [SUBJECT_KEY_ID, AUTHORITY_KEY_ID, ALTERNATIVE_NAMES] = [oid("551d0e"), oid("551d23"), oid("551d11")];

const newKeys = () => generateKeyPairSync("ec", { namedCurve: "P-256" });
const publicPart = (key: KeyObject) => key.export({ type: "spki", format: "der" });

/** An authority that one jail trusts, and nothing else does. Its keys never leave the kernel's memory. */
export class JailAuthority {
  /** In PEM. */
  readonly certificate: string;
  readonly #keys = newKeys();
  readonly #keyId = createHash("sha1").update(publicPart(this.#keys.publicKey)).digest();
  readonly #name = commonName(`Glovebox jail ${this.#keyId.toString("hex", 0, 8)}`);
  #serverKeys: ReturnType<typeof newKeys> | undefined;

  constructor() {
    const keyId = sequence(SUBJECT_KEY_ID, octets(octets(this.#keyId)));
    this.certificate = this.#sign(this.#name, this.#keys.publicKey, [IS_AUTHORITY, SIGNS_CERTIFICATES, keyId]);
  }

  /** For a name or an address, as a URL has it. Both parts are in PEM. */
  issue(host: string): { cert: string; key: string | Buffer } {
    this.#serverKeys ??= newKeys();
    const [address] = (isAddress(host) && fixedAddresses(host)) || [];
    const name = address ? der(0x87, Buffer.from(ipaddr.parse(address).toByteArray())) : der(0x82, Buffer.from(host));
    const cert = this.#sign(commonName("Glovebox gateway"), this.#serverKeys.publicKey, [
      IS_SERVER,
      sequence(AUTHORITY_KEY_ID, octets(sequence(der(0x80, this.#keyId)))),
      sequence(ALTERNATIVE_NAMES, octets(sequence(name))),
    ]);
    return { cert, key: this.#serverKeys.privateKey.export({ type: "pkcs8", format: "pem" }) };
  }

  #sign(subject: Buffer, key: KeyObject, extensions: Buffer[]): string {
    // The first byte keeps the number positive, and in its shortest form.
    const serial = der(0x02, Buffer.of(1), randomBytes(15));
    const fields = [VERSION_3, serial, ECDSA_WITH_SHA256, this.#name, ALWAYS, subject, publicPart(key)];
    const signed = sequence(...fields, der(0xa3, sequence(...extensions)));
    const signature = der(0x03, Buffer.of(0), sign("sha256", signed, this.#keys.privateKey));
    const lines = sequence(signed, ECDSA_WITH_SHA256, signature)
      .toString("base64")
      .replace(/.{1,64}/g, "$&\n");
    return `-----BEGIN CERTIFICATE-----\n${lines}-----END CERTIFICATE-----\n`;
  }
}
