import { constants } from "node:fs";
import { type FileHandle, lstat, open } from "node:fs/promises";
import { KiB, limitExceeded } from "../../../src/limits.ts";
import { CHUNK_BYTES } from "../../../src/protocol/payloads.ts";
import type { FileEntry } from "../../../src/sdk/storage.ts";
import { HeldMemory } from "../../budget/held.ts";
import { stringifyInSteps } from "../../store/json-pieces.ts";
import { sortInSteps } from "../../store/turns.ts";
import type { CallContext } from "../context.ts";
import { sharingTurns } from "../json.ts";
import type { Place } from "./place.ts";

/** What an entry adds to a listing's JSON, beside its name. */
const ENTRY_BYTES = 48;
/** A listing counts against `heldBytes` in steps of this much JSON, for its text and its entries. */
const HELD_STEP = 16 * KiB;
const HELD_A_BYTE = 3;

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

/** As JSON. What is closed is left out, as if it were not there. */
export function listFolder(place: Place, call: CallContext): Promise<string> {
  const { limits } = call.environment;
  const frees: (() => void)[] = [];
  const listing = place.explained(async () =>
    (await place.openFolder()).use(async (folder) => {
      const listed: FileEntry[] = [];
      let bytes = 0;
      for await (const { name, stats } of folder.entries()) {
        call.signal.throwIfAborted();
        if (place.isClosed(stats)) continue;
        bytes += name.length + ENTRY_BYTES;
        if (bytes > limits.valueBytes) throw limitExceeded(`${place.shown} has too long a list`, limits, "valueBytes");
        if (bytes > frees.length * HELD_STEP) frees.push(call.state(HeldMemory).take(HELD_A_BYTE * HELD_STEP));
        const kind = stats.isFile() ? "file" : stats.isDirectory() ? "folder" : "other";
        listed.push({ name: name.toString(), kind, size: kind === "file" ? stats.size : 0 });
      }
      const sorted = await sharingTurns(
        sortInSteps(listed, (one, other) => (one.name < other.name ? -1 : 1)),
        true,
      );
      return sharingTurns(stringifyInSteps(sorted), true);
    }),
  );
  return listing.finally(() => {
    for (const free of frees) free();
  });
}
