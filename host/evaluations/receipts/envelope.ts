// The signed wrapper of a receipt: a DSSE envelope, as other in-toto tools read it.
import { createPublicKey, type KeyObject, sign, verify } from "node:crypto";
import * as z from "zod";
import { GloveboxError } from "../../../src/errors.ts";

const PAYLOAD_TYPE = "application/vnd.in-toto+json";

/** Save it as JSON. */
export interface Receipt {
  payloadType: string;
  /** The statement, in Base64. */
  payload: string;
  signatures: { sig: string }[];
}

const ENVELOPE = z.object({
  payloadType: z.literal(PAYLOAD_TYPE),
  payload: z.base64(),
  signatures: z.array(z.object({ sig: z.base64() })).max(16),
});

/** DSSE signs the type and both lengths too, so that no other kind of message has the same bytes. */
function signedBytes(payload: Buffer): Buffer {
  return Buffer.concat([Buffer.from(`DSSEv1 ${PAYLOAD_TYPE.length} ${PAYLOAD_TYPE} ${payload.length} `), payload]);
}

export function signEnvelope(statement: object, key: KeyObject): Receipt {
  const payload = Buffer.from(JSON.stringify(statement));
  const sig = sign(null, signedBytes(payload), key).toString("base64");
  return { payloadType: PAYLOAD_TYPE, payload: payload.toString("base64"), signatures: [{ sig }] };
}

/** Gives the payload's text, once a signature holds under that key. */
export function openEnvelope(receipt: unknown, publicKey: string): string {
  const envelope = ENVELOPE.safeParse(receipt).data;
  if (!envelope) throw new GloveboxError("INVALID_INPUT", "This is not a receipt: give the file that --receipt wrote.");
  const key = readPublicKey(publicKey);
  const payload = Buffer.from(envelope.payload, "base64");
  const bytes = signedBytes(payload);
  if (envelope.signatures.some(({ sig }) => verify(null, bytes, key, Buffer.from(sig, "base64"))))
    return payload.toString();
  throw new GloveboxError("ARTIFACT_CORRUPT", "The receipt was changed after it was signed, or another key signed it.");
}

function readPublicKey(pem: string): KeyObject {
  try {
    return createPublicKey(pem);
  } catch (cause) {
    const problem = "The key is not a public key in PEM form. Give the one that `glovebox receipts key` prints.";
    throw new GloveboxError("INVALID_INPUT", problem, { cause });
  }
}
