import { createHash } from "node:crypto";

/** With an artifact's id after it, the name under which MCP clients know that artifact. */
export const ARTIFACT_URI = "glovebox://artifacts/";

const MAX_LENGTH = 64;
const HASH_LENGTH = 16;
const HASH_MARK = "--";

/**
 * The name under which models know a capability: `stats.describe` is `stats__describe`. It depends on the id alone,
 * and no plugin can choose an id that takes another's name: a plain name reads back to just one id, and never holds
 * the mark that every hashed name does.
 */
export function toolName(capabilityId: string): string {
  const plain = capabilityId.replaceAll(".", "__");
  const isReversible = plain.replaceAll("__", ".") === capabilityId;
  return isReversible && /^[\w-]{1,64}$/.test(plain) && !plain.includes(HASH_MARK) ? plain : hashed(capabilityId);
}

/**
 * The name under which models know an input. Anthropic refuses a whole request, with every other plugin's tools,
 * over one argument name outside this pattern. Clients tend to drop a key called `__proto__`.
 */
export function argumentName(input: string): string {
  return /^[\w.-]{1,64}$/.test(input) && input !== "__proto__" ? input : hashed(input);
}

function hashed(name: string): string {
  const hash = createHash("sha256").update(name, "utf16le").digest("hex").slice(0, HASH_LENGTH);
  return name.replace(/[^\w-]/g, "_").slice(0, MAX_LENGTH - HASH_MARK.length - HASH_LENGTH) + HASH_MARK + hash;
}

/** In MCP's structured result, only the kernel writes under this key. */
export const RESERVED_KEY = "_glovebox";
