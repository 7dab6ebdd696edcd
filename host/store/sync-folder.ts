import { closeSync, fsyncSync, openSync } from "node:fs";
import { io } from "./failure.ts";

/** Makes the names in a folder survive a power cut. */
export function syncFolder(dir: string): void {
  // Windows cannot sync a folder; its file system journals names itself.
  if (process.platform === "win32") return;
  const descriptor = io(() => openSync(dir, "r"));
  try {
    io(() => fsyncSync(descriptor));
  } finally {
    closeSync(descriptor);
  }
}
