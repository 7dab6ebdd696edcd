import type { StorageContext } from "../../../src/sdk/storage.ts";
import { databaseFor, vectorsFor } from "./database.ts";
import { execFor } from "./exec.ts";
import { filesFor } from "./files.ts";
import type { ContextParts } from "./parts.ts";

export const STORAGE: ContextParts<StorageContext> = {
  files: filesFor,
  exec: execFor,
  db: databaseFor,
  vectors: vectorsFor,
};
