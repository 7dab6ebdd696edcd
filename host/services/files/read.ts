import { constants } from "node:fs";
import { type FileHandle, lstat, open } from "node:fs/promises";
import { type Limits, limitExceeded } from "../../../src/limits.ts";
import { CHUNK_BYTES } from "../../../src/protocol/payloads.ts";
import type { FileEntry } from "../../../src/sdk/storage.ts";
import type { Place } from "./place.ts";

/** What an entry adds to a listing's JSON, beside its name. */
const ENTRY_BYTES = 48;

function openPlainFile(place: Place): Promise<{ file: FileHandle; size: number }> {
  return place.explained(async () => {
    const { name } = place;
    return (await place.openParent()).use(async (parent) => {
      // Opening a device can act on it, so look first. The look that counts is the one at the open file.
      place.requirePlainFile(await lstat(parent.at(name)));
      const file = await open(parent.at(name), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
      try {
        const stats = await file.stat();
        place.requirePlainFile(stats);
        if (stats.nlink > 1) throw place.denied("has a hard link, which may lie outside what is granted. Use a copy");
        return { file, size: stats.size };
      } catch (error) {
        await file.close();
        throw error;
      }
    });
  });
}

/** The file as long as it was when opened. `admit` may refuse that size, and `proceed` each further chunk. */
export async function* readFile(place: Place, admit: (size: number) => void, proceed: () => void) {
  const { file, size } = await openPlainFile(place);
  try {
    admit(size);
    for (let at = 0; at < size; ) {
      proceed();
      const { buffer, bytesRead } = await file.read(Buffer.alloc(Math.min(CHUNK_BYTES, size - at)), { position: at });
      if (bytesRead === 0) return;
      at += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
}

/** What is closed is left out, as if it were not there. */
export function listFolder(place: Place, limits: Limits, signal: AbortSignal): Promise<FileEntry[]> {
  return place.explained(async () =>
    (await place.openFolder()).use(async (folder) => {
      const listed: FileEntry[] = [];
      let bytes = 0;
      for await (const { name, stats } of folder.entries()) {
        signal.throwIfAborted();
        if (place.isClosed(stats)) continue;
        bytes += name.length + ENTRY_BYTES;
        if (bytes > limits.valueBytes) throw limitExceeded(`${place.shown} has too long a list`, limits, "valueBytes");
        const kind = stats.isFile() ? "file" : stats.isDirectory() ? "folder" : "other";
        listed.push({ name: name.toString(), kind, size: kind === "file" ? stats.size : 0 });
      }
      return listed.sort((one, other) => (one.name < other.name ? -1 : 1));
    }),
  );
}
