import { MiB } from "../../src/limits.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";

export type ImageType = "image/png" | "image/jpeg" | "image/gif" | "image/webp";

export interface Image {
  mediaType: ImageType;
  base64: string;
}

/** A provider refuses the whole conversation over one image that is not of its stated type, so the bytes decide. */
const SIGNATURES: [ImageType, RegExp][] = [
  ["image/png", /^89504e470d0a1a0a/],
  ["image/jpeg", /^ffd8ff/],
  ["image/gif", /^474946383[79]61/],
  ["image/webp", /^52494646.{8}57454250/],
];

/** For one reply. As base64 this is 5 MB, which is the most that Anthropic takes for one image. */
const MAX_BYTES = 3.5 * MiB;
const MAX_IMAGES = 20;

// Kept beside each record, so that a result stays the plain data that `call` gives, and a reply needs no kernel.
const loaded = new WeakMap<ArtifactRecord, Image>();

export function imagesOf(artifacts: readonly ArtifactRecord[]): Image[] {
  return artifacts.flatMap((artifact) => loaded.get(artifact) ?? []);
}

/** Reads the artifacts that a model can be shown, for `imagesOf`. The rest are still listed by id. */
export async function loadImages(
  artifacts: readonly ArtifactRecord[],
  read: (artifact: ArtifactRecord) => Promise<Buffer>,
): Promise<void> {
  let count = 0;
  let room = MAX_BYTES;
  for (const artifact of artifacts) {
    if (!artifact.mediaType.startsWith("image/") || artifact.size > room || count === MAX_IMAGES) continue;
    room -= artifact.size;
    const bytes = await read(artifact);
    const [mediaType] = SIGNATURES.find(([, signature]) => signature.test(bytes.toString("hex", 0, 12))) ?? [];
    if (!mediaType) continue;
    loaded.set(artifact, { mediaType, base64: bytes.toString("base64") });
    count++;
  }
}
