import { MiB } from "../../src/limits.ts";
import type { ArtifactRecord } from "../../src/values/artifact.ts";
import { type ImageType, measureImage } from "./image-formats.ts";

export interface Image {
  mediaType: ImageType;
  base64: string;
}

/** For one reply. As base64 this is 5 MB, which is the most that Anthropic takes for one image. */
const MAX_BYTES = 3.5 * MiB;
const MAX_IMAGES = 20;
/** Anthropic's limit on width and height. */
const MAX_PIXELS = 8000;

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
    // A provider refuses the whole conversation over one image that it cannot take, so the bytes decide.
    const image = measureImage(bytes);
    if (!image?.size.every((pixels) => pixels > 0 && pixels <= MAX_PIXELS)) continue;
    loaded.set(artifact, { mediaType: image.mediaType, base64: bytes.toString("base64") });
    count++;
  }
}
