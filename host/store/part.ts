import { createHash, randomBytes } from "node:crypto";
import { piecesOf } from "./json-pieces.ts";
import type { Steps } from "./turns.ts";

/** What a part of the store adds to `verify`, and does when data is erased, inside the eraser's transaction. */
export interface Part {
  problems?(): Iterable<string> | AsyncIterable<string>;
  forget?(userId: string): void;
  eraseRun?(runId: string): void;
  /** `before` is in milliseconds since 1970, as every time in the store is. */
  prune?(before: number): void;
}

export const RANDOM_ID = /^[0-9a-f]{32}$/;

export function randomId(): string {
  return randomBytes(16).toString("hex");
}

export function sha256(content: Uint8Array | string): string {
  return createHash("sha256").update(content).digest("hex");
}

export function hashOf(value: unknown): string {
  return sha256(JSON.stringify(value));
}

/** As `hashOf`. A small value takes one step. */
export function* hashInSteps(value: unknown): Steps<string> {
  const hash = createHash("sha256");
  let pieces = 0;
  for (const piece of piecesOf(value)) {
    if (pieces++ > 0) yield;
    hash.update(piece);
  }
  return hash.digest("hex");
}
