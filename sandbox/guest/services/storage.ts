import type { StorageContext } from "../../../src/sdk/storage.ts";
import type { ContextParts } from "./parts.ts";

export const STORAGE: ContextParts<StorageContext> = {};
