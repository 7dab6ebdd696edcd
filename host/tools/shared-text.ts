import type { Manifest } from "../../src/formats/manifest.ts";
import { KiB, MiB } from "../../src/limits.ts";
import { cut } from "../../src/values/text.ts";

const MAX_BYTES_EACH = 4 * KiB;
const MAX_BYTES_IN_ALL = MiB;
const MIN_BYTES = 16;

/**
 * A plugin's own texts are repeated for each of its capabilities, so a small manifest could make gigabytes of
 * descriptors or index. This gives as much of one field as each may have.
 */
export function sharedText({ capabilities }: Manifest, texts: readonly string[]): string[] {
  let room = Math.min(MAX_BYTES_EACH, Math.floor(MAX_BYTES_IN_ALL / capabilities.length));
  const kept: string[] = [];
  for (const text of texts) {
    if (room < MIN_BYTES) break;
    const part = cut(text, room);
    kept.push(part);
    room -= Buffer.byteLength(part) + 2;
  }
  return kept;
}
